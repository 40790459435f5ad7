"""Scorers and bare functions as metrics, against what scikit-learn makes of the same model."""

import pickle
from functools import partial

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import get_scorer, make_scorer
from sklearn.model_selection import KFold

import rase_plugins as rase
from rase_builtins.criteria.metrics import as_metric
from rase_plugins.criteria import CrossValidation, Training

SUBSPACES = [[0, 1], [2, 3]]


def rows(labels=None):
    """Columns 0 and 1 are the signals."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((90, 4))
    signal = X[:, 0] + X[:, 1] + rng.standard_normal(90)
    if labels is None:
        return X, signal + 10
    return X, np.array(labels)[np.digitize(signal, [0.6, -0.6][: len(labels) - 1][::-1])]


def losses(X, y, metric, **options):
    learner = LinearRegression() if y.dtype == float else LogisticRegression()
    return rase.score_subspaces(X, y, SUBSPACES, learner, Training(metric), **options)


def expected(X, y, scorer, **options):
    model = LinearRegression() if y.dtype == float else LogisticRegression()
    return [-scorer(model.fit(X[:, s], y, **options), X[:, s], y, **options) for s in SUBSPACES]


@pytest.mark.parametrize(
    ("labels", "scorer"),
    [
        (None, "r2"),
        (None, "neg_median_absolute_error"),
        (None, make_scorer(metrics.mean_pinball_loss, greater_is_better=False, alpha=0.9)),
        (None, make_scorer(metrics.r2_score, greater_is_better=False)),
        ([0, 1], "f1"),
        ([0, 1], "neg_brier_score"),
        (["well", "ill"], "roc_auc"),
        (
            [0, 1],
            make_scorer(
                metrics.hinge_loss, greater_is_better=False, response_method="decision_function"
            ),
        ),
        (["a", "b", "c"], "f1_macro"),
        (["a", "b", "c"], "neg_log_loss"),
        ([0, 1, 2], get_scorer("roc_auc_ovr")),
    ],
    ids=str,
)
def test_a_scorer_gives_minus_its_score(labels, scorer):
    X, y = rows(labels)
    assert losses(X, y, scorer) == pytest.approx(expected(X, y, get_scorer(scorer)), rel=1e-5)


@pytest.mark.parametrize(
    ("labels", "function", "options", "method"),
    [
        ([1, 2], metrics.recall_score, {"pos_label": 1}, "predict"),
        (["well", "ill"], metrics.precision_score, {"pos_label": "ill"}, "predict"),
        (["well", "ill"], metrics.average_precision_score, {"pos_label": "ill"}, "predict_proba"),
        ([1, 2, 5], metrics.f1_score, {"labels": [1, 2], "average": "macro"}, "predict"),
    ],
)
def test_pos_label_and_labels_name_the_given_labels(labels, function, options, method):
    X, y = rows(labels)
    scorer = make_scorer(function, response_method=method, **options)
    model = LogisticRegression().fit(X, y)
    classes, codes = np.unique(y, return_inverse=True)
    proba = model.predict_proba(X)[None]
    predictions = proba.argmax(axis=2) if method == "predict" else proba
    for given in (scorer, partial(function, **options)):
        metric = as_metric(given, len(classes), classes)
        loss = metric.function(codes, predictions, np.ones(len(y)))
        assert loss == pytest.approx([-scorer(model, X, y)])
        assert losses(X, y, given) == pytest.approx(expected(X, y, scorer))


def test_a_scorer_gets_the_weights():
    X, y = rows()
    weights = np.random.default_rng(1).uniform(0.2, 3, len(y))
    oracle = expected(X, y, get_scorer("r2"), sample_weight=weights)
    assert losses(X, y, "r2", sample_weight=weights) == pytest.approx(oracle)


def cubed_error(y, values):
    return np.mean(np.abs(y - values) ** 3)


@pytest.mark.parametrize("metric", [cubed_error, make_scorer(cubed_error, greater_is_better=False)])
def test_a_metric_that_takes_no_weights_gets_repeated_rows(metric):
    X, y = rows()
    counts = np.arange(len(y)) % 3 + 1
    scorer = make_scorer(cubed_error, greater_is_better=False)
    oracle = expected(X.repeat(counts, axis=0), y.repeat(counts), scorer)
    assert losses(X, y, metric, sample_weight=counts) == pytest.approx(oracle)


def test_a_scorer_of_probabilities_needs_classes():
    with pytest.raises(rase.IncompatibleError, match="needs classes"):
        losses(*rows(), "roc_auc")


def agreement_above_ten(y, values):
    return np.mean((y > 10) == (values > 10))


@pytest.mark.parametrize(
    ("labels", "function", "is_score", "method"),
    [
        (None, metrics.explained_variance_score, True, "predict"),
        (None, metrics.max_error, False, "predict"),
        (None, metrics.mean_poisson_deviance, False, "predict"),
        (None, metrics.mean_gamma_deviance, False, "predict"),
        (None, lambda y, p: stats.spearmanr(y, p)[0], True, "predict"),
        (None, lambda y, p: np.var(y - p), False, "predict"),
        (None, agreement_above_ten, True, "predict"),
        ([0, 1], metrics.adjusted_rand_score, True, "predict"),
        ([0, 1], metrics.recall_score, True, "predict"),
        ([0, 1], metrics.roc_auc_score, True, "predict_proba"),
        ([0, 1], metrics.hinge_loss, False, "decision_function"),
        ([0, 1, 2], metrics.log_loss, False, "predict_proba"),
        ([0, 1, 2], metrics.normalized_mutual_info_score, True, "predict"),
    ],
)
def test_the_direction_of_a_bare_function(labels, function, is_score, method):
    X, y = rows(labels)
    scorer = make_scorer(function, greater_is_better=is_score, response_method=method)
    assert losses(X, y, function) == pytest.approx(expected(X, y, scorer), rel=1e-5)


@pytest.mark.parametrize("function", [stats.spearmanr, stats.kendalltau, stats.pearsonr])
@pytest.mark.filterwarnings("ignore:An input array is constant")
def test_a_scipy_correlation_gives_its_statistic_and_a_constant_loses(function):
    X, y = rows()
    predictions = np.array([X[:, 0], np.ones(len(y))])
    loss = as_metric(function, 0).function(y, predictions, np.ones(len(y)))
    assert loss == pytest.approx([-function(y, X[:, 0]).statistic, np.inf])


def test_predictions_outside_a_metrics_domain_lose_unless_all_are():
    y, weights = np.array([0.0, 1, 3]), np.ones(3)
    metric = as_metric(metrics.mean_poisson_deviance, 0)
    loss = metric.function(y, np.array([y + 1, y - 1]), weights)
    assert loss == pytest.approx([metrics.mean_poisson_deviance(y, y + 1), np.inf])
    with pytest.raises(ValueError, match="strictly positive"):
        metric.function(y, np.array([y - 1]), weights)


@pytest.mark.parametrize(
    "function",
    [
        lambda y, p: np.mean(p - y),
        lambda y, p: np.mean((p - y) ** 3),
        lambda y, p: np.std(p),
        lambda y, p: np.nan,
        lambda y, p: np.corrcoef(y, p),
        lambda estimator, X, y: 0.0,
        stats.ks_2samp,
    ],
)
def test_a_function_without_a_direction_is_refused(function):
    with pytest.raises(ValueError, match=r"make_scorer.*greater_is_better"):
        losses(*rows(), function)


def test_a_functions_annotations_are_not_evaluated():
    def mistakes(y_true: OnlyForTypeCheckers, y_pred: OnlyForTypeCheckers):  # noqa: F821
        return np.mean(y_true != y_pred)

    X, y = rows([0, 1])
    assert losses(X, y, mistakes) == pytest.approx(losses(X, y, metrics.zero_one_loss))


def test_splits_from_a_generator_survive_clones_and_workers():
    X, y = rows([0, 1])

    def eta(criterion, **params):
        settings = {"n_estimators": 6, "n_candidates": 4, "n_iter": 1, "random_state": 0}
        model = rase.RaSEClassifier("lda", criterion=criterion, tracking=False, **settings)
        return clone(model.set_params(**params)).fit(X, y).eta_

    reference = eta(CrossValidation(list(KFold(3).split(X))))
    criterion = CrossValidation(KFold(3).split(X))
    np.testing.assert_array_equal(eta(criterion), reference)
    np.testing.assert_array_equal(eta(pickle.loads(pickle.dumps(criterion)), n_jobs=2), reference)
    np.testing.assert_array_equal(
        eta(CrossValidation(), criterion__cv=KFold(3).split(X)), reference
    )


def test_a_predictive_criterion_of_ones_own():
    class FirstRows(rase.PredictiveCriterion):
        def predictions(self, candidates, method):
            first = candidates.data.rows < 30
            values = candidates.predict(method=method)
            return candidates.y[first], values[:, first], candidates.weights[first]

    X, y = rows()
    scores = rase.score_subspaces(X, y, [[0]], LinearRegression(), FirstRows("r2"))
    assert scores == pytest.approx([-LinearRegression().fit(X[:, :1], y).score(X[:30, :1], y[:30])])

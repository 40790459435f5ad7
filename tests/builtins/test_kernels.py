"""Each kernel against scikit-learn or SciPy, and each shortcut against refitting."""

from functools import partial
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, spatial, special, stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from rase_builtins.criteria.information import ric_penalty
from rase_builtins.criteria.nonparametric import NonparametricRIC
from rase_builtins.targets import Classes, Numbers
from rase_core.protocols.batch import Batch
from rase_core.protocols.candidates import Candidates, Folds
from rase_core.protocols.prepare import prepare
from rase_plugins.learners import KNN, LDA, QDA, Gamma, Linear, Logistic, Tree

seeds = st.integers(0, 10_000)
class_counts = st.integers(2, 4)


def target(n_classes):
    return Classes(np.arange(n_classes)) if n_classes else Numbers()


def problem(seed, n_classes, weighted=False, n_features=6):
    """Return data, 11 subspaces of mixed sizes, and new rows."""
    rng = np.random.default_rng(seed)
    n_rows = int(rng.integers(45, 80))
    X = rng.gamma(3, size=(n_rows + 19, n_features)) * rng.uniform(0.5, 2, n_features)
    y = np.arange(n_rows) % n_classes if n_classes else X[:n_rows, 0] + rng.normal(size=n_rows)
    if n_classes:
        X[:n_rows, 0] += y
    weights = rng.uniform(0.3, 3, n_rows) if weighted else None
    subspaces = [rng.choice(n_features, rng.integers(1, 6), replace=False) for _ in range(11)]
    return (
        prepare(X[:n_rows], y, target(n_classes), weights),
        Batch.of(subspaces, n_features),
        X[n_rows:],
    )


def assert_like(learner, oracle, data, batch, new, tolerance, **fit_params):
    method = "predict_proba" if data.n_classes else "predict"
    ours = getattr(learner.fit_batch(data, batch), method)(new)
    for values, subspace in zip(ours, batch, strict=True):
        oracle.fit(data.X[:, subspace], data.y, **fit_params)
        np.testing.assert_allclose(
            values, getattr(oracle, method)(new[:, subspace]), atol=tolerance
        )


def assert_bayes(learner, log_density, data, batch, new):
    ours = learner.fit_batch(data, batch).predict_log_proba(new)
    for values, subspace in zip(ours, batch, strict=True):
        logits = [
            np.log(data.class_weights[k])
            + log_density(
                data.X[data.y == k][:, subspace], data.weights[data.y == k], new[:, subspace]
            )
            for k in range(data.n_classes)
        ]
        np.testing.assert_allclose(values.T, special.log_softmax(logits, axis=0), atol=1e-7)


@given(seeds, class_counts)
def test_lda(seed, n_classes):
    assert_like(LDA(), LinearDiscriminantAnalysis(solver="lsqr"), *problem(seed, n_classes), 1e-9)


@given(seeds, class_counts, st.booleans())
def test_qda(seed, n_classes, weighted):
    def log_density(rows, weights, new):
        mean, covariance = weights @ rows / weights.sum(), np.cov(rows.T, aweights=weights, ddof=0)
        return stats.multivariate_normal(mean, covariance).logpdf(new)

    assert_bayes(QDA(), log_density, *problem(seed, n_classes, weighted))


@given(seeds, class_counts)
def test_gamma(seed, n_classes):
    def log_density(rows, _, new):
        fits = [stats.gamma(*stats.gamma.fit(column, floc=0)) for column in rows.T]
        return sum(fit.logpdf(column) for fit, column in zip(fits, new.T, strict=True))

    data, batch, _ = problem(seed, n_classes)
    assert_bayes(Gamma(), log_density, data, batch.take(slice(3)), data.X)


@given(seeds, st.sampled_from([0, 2, 3]), st.integers(1, 40), st.booleans(), st.booleans())
def test_knn(seed, n_classes, k, scale, by_distance):
    weights = "distance" if by_distance else "uniform"
    kind = KNeighborsClassifier if n_classes else KNeighborsRegressor
    method = "predict_proba" if n_classes else "predict"
    data, batch, new = problem(seed, n_classes)
    ours = getattr(KNN(k, scale, weights).fit_batch(data, batch), method)(new)
    scaler = StandardScaler(with_std=scale).fit(data.X)
    X, new = scaler.transform(data.X), scaler.transform(new)
    for values, s in zip(ours, batch, strict=True):
        oracle = kind(k, weights=weights).fit(X[:, s], data.y)
        distances = oracle.kneighbors(new[:, s], data.n_samples)[0]
        for i, (value, theirs) in enumerate(
            zip(values, getattr(oracle, method)(new[:, s]), strict=True)
        ):
            # Rows whose distance is the k-th to float32's precision may vote too.
            n_near = (distances[i] <= distances[i, k - 1] * (1 + 2e-5) + 1e-6).sum()
            wider = (kind(more, weights=weights) for more in range(k + 1, n_near + 1))
            others = [getattr(o.fit(X[:, s], data.y), method)(new[[i]][:, s])[0] for o in wider]
            assert any(np.allclose(value, each, atol=2e-3) for each in [theirs, *others])


@given(seeds, st.sampled_from([0, 2, 8]), st.sampled_from([2, 3, 20, 45]))
def test_knn_labels_of_two_classes_are_the_majority(seed, decimals, n_rare):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(90, 8)).round(decimals), (np.arange(90) < n_rare).astype(int)
    data, learner = prepare(X, y, target(2)), KNN((1, 3, 7, 11, 35))
    batch = Batch.of([[0], [1, 2], range(8)], 8).with_settings(5)
    models = learner.fit_batch(data, batch)
    for predict in (partial(learner.leave_one_out, data, batch), partial(models.evaluate, data)):
        share = predict("predict_proba")[:, :, 1]
        np.testing.assert_array_equal(predict("predict")[share != 0.5], share[share != 0.5] > 0.5)


@given(seeds, class_counts, st.sampled_from([1, 5, 9]))
def test_nonparametric_ric(seed, n_classes, k):
    data, batch, _ = problem(seed, n_classes)
    candidates = Candidates(LDA(), data, batch, Folds(data, 0))
    counts, expected = np.bincount(data.y), np.zeros(len(batch))
    for b, s in enumerate(batch):
        distances = np.maximum(
            spatial.distance.cdist(data.X[:, s], data.X[:, s]),
            np.diff(np.sort(data.X[:, s], axis=0), axis=0).min() / 2,
        )
        np.fill_diagonal(distances, np.inf)
        for own, other in permutations(range(n_classes), 2):
            near, far = (
                np.sort(distances[data.y == own][:, data.y == c])[:, k - 1] for c in (own, other)
            )
            divergence = np.log(counts[other] / counts[own]) + len(s) * np.log(far / near).mean()
            expected[b] += divergence * counts[own] * counts[other] / (len(data.y) - counts[own])
    np.testing.assert_allclose(
        NonparametricRIC(k)(candidates),
        ric_penalty(candidates) - 2 * expected / data.n_samples,
        atol=1e-3,
    )


def test_knn_counts_every_tied_row_with_its_weight():
    rng = np.random.default_rng(0)
    X, y, weights = rng.integers(3, size=(90, 1)), np.arange(90) // 45, rng.uniform(1, 2, 90)
    models = KNN(3).fit_batch(prepare(X, y, target(2), weights), Batch.of([[0]], 1))
    shares = [np.average(y[X[:, 0] == v], weights=weights[X[:, 0] == v]) for v in range(3)]
    np.testing.assert_allclose(models.predict_proba([[0], [1], [2]])[0, :, 1], shares, atol=1e-6)


def test_knn_gives_tied_votes_to_no_class_in_particular():
    rng = np.random.default_rng(0)
    data = prepare(rng.normal(size=(600, 2)), np.arange(600) % 2, target(2))
    labels = KNN(2).fit_batch(data, Batch.of([[0, 1]], 2)).predict(rng.normal(size=(2000, 2)))
    assert labels.mean() == pytest.approx(0.5, abs=0.06)


@given(seeds, st.booleans())
def test_linear(seed, weighted):
    data, batch, new = problem(seed, 0, weighted)
    assert_like(Linear(), LinearRegression(), data, batch, new, 1e-9, sample_weight=data.weights)


@given(seeds, st.integers(2, 3), st.booleans())
def test_logistic(seed, n_classes, weighted):
    data, batch, new = problem(seed, n_classes, weighted)
    oracle = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-10)
    assert_like(Logistic(1e-8), oracle, data, batch, new, 1e-3, sample_weight=data.weights)


@given(seeds)
def test_logistic_with_bounds(seed):
    data, batch, _ = problem(seed, 2)
    lower, upper = np.array([0, -0.02, 0, -1, -np.inf, -0.05]), np.array([0.05, 0, 1, 0.02, 0, 0.1])
    for deviance, s in zip(Logistic(1e-8, lower, upper).deviance(data, batch), batch, strict=True):
        design = (
            np.column_stack([data.X[:, s], np.ones(data.n_samples)]) * (1 - 2 * data.y)[:, None]
        )
        best = optimize.minimize(
            lambda beta, design=design: 2 * np.logaddexp(0, design @ beta).sum(),
            np.zeros(len(s) + 1),
            bounds=[*zip(lower[s], upper[s], strict=True), (None, None)],
            tol=1e-13,
        )
        assert deviance == pytest.approx(best.fun, abs=1e-4)


def test_logistic_converges_on_separable_rows():
    X = np.random.default_rng(0).normal(size=(60, 3))
    y = np.digitize(X[:, 0], [-0.5, 0.5])
    X[:, 0] += 0.1 * y
    data = prepare(X, y, target(3))
    proba = Logistic().fit_batch(data, Batch.of([[0], [0, 1, 2]], 3)).predict_proba(data.X)
    assert (proba.argmax(axis=2) == data.y).all()
    assert proba.max(axis=2).mean() > 0.97


@given(seeds, st.sampled_from([0, 2, 3]))
def test_tree(seed, n_classes):
    # Unequal weights keep two splits from having the same gain.
    data, batch, new = problem(seed, n_classes, weighted=True)
    kind = DecisionTreeClassifier if n_classes else DecisionTreeRegressor
    oracle = kind(min_samples_split=20, min_samples_leaf=7, max_depth=2, random_state=0)
    learner = Tree(max_depth=2, complexity=0)
    assert_like(learner, oracle, data, batch, data.X, 1e-9, sample_weight=data.weights)
    assert_like(
        learner, oracle, data, Batch.of([[0], [3]], 6), new, 1e-9, sample_weight=data.weights
    )


@given(seeds, st.sampled_from([0.01, 0.05, 0.2]))
def test_tree_prunes_by_cost_and_complexity(seed, complexity):
    data, batch, _ = problem(seed, 0)
    oracle = DecisionTreeRegressor(
        min_samples_split=6, min_samples_leaf=3, ccp_alpha=complexity * data.y.var()
    )
    assert_like(Tree(6, 3, complexity=complexity), oracle, data, batch, data.X, 1e-9)


def without_shortcuts(learner):
    class Refitting(type(learner)):
        def fit_batch(self, data, batch):
            return super().fit_batch(data, batch)

    return Refitting(**learner.get_params())


def assert_shortcuts_refit(learner, data, batch):
    batch = batch.with_settings(len(learner.grid))
    fast, slow = (
        Candidates(each, data, batch, Folds(data, 0))
        for each in (learner, without_shortcuts(learner))
    )
    method = "predict_proba" if data.n_classes else "predict"
    np.testing.assert_allclose(fast.out_of_fold(4, method), slow.out_of_fold(4, method), atol=1e-4)
    np.testing.assert_allclose(fast.leave_one_out(method), slow.leave_one_out(method), atol=1e-4)
    np.testing.assert_allclose(fast.deviance(), slow.deviance(), atol=1e-5)
    if data.n_classes:
        np.testing.assert_allclose(fast.divergence(), slow.divergence(), atol=1e-7)


@pytest.mark.parametrize(
    "learner",
    [LDA(), QDA(), KNN((1, 4, 9)), Gamma(), Linear(), Logistic(), Logistic(2.0)],
    ids=repr,
)
@given(seed=seeds, n_classes=st.integers(2, 3), weighted=st.booleans())
def test_shortcuts_equal_refitting(learner, seed, n_classes, weighted):
    n_classes *= "classification" in learner.tasks
    assert_shortcuts_refit(learner, *problem(seed, n_classes, weighted)[:2])


@pytest.mark.parametrize("weights", ["distance", "tapered"])
def test_knn_of_numbers_equals_refitting(weights):
    assert_shortcuts_refit(KNN((4, 9, 16), True, weights), *problem(0, 0, weighted=True)[:2])


@pytest.mark.parametrize("learner", [Logistic(), Gamma()], ids=repr)
@pytest.mark.parametrize("n_rare", [1, 2, 10])
def test_leave_one_out_of_separable_rows_and_rare_classes(learner, n_rare):
    X = np.random.default_rng(0).gamma(2, size=(24, 14))
    X[0, 1] = 1e6
    data = prepare(X, np.digitize(np.arange(24), [n_rare, 16]), target(3))
    batch = Batch.of([[0], [0, 1], range(8), range(14)], 14)
    fast, slow = (
        Candidates(each, data, batch, Folds(data, 0)).leave_one_out("predict_proba")
        for each in (learner, without_shortcuts(learner))
    )
    np.testing.assert_allclose(fast, slow, atol=5e-3)


@pytest.mark.parametrize("learner", [LDA(), QDA(), Linear()], ids=repr)
def test_closed_forms_need_no_gram_matrix(learner):
    n_classes = 2 * ("classification" in learner.tasks)
    assert_shortcuts_refit(learner, *problem(0, n_classes, n_features=3000)[:2])


@pytest.mark.parametrize("learner", [LDA(), Linear(), Logistic()], ids=repr)
def test_a_column_that_marks_one_row_does_not_leak_its_label(learner):
    rng = np.random.default_rng(0)
    X, y = np.column_stack([rng.normal(size=40), np.eye(40)[:, :3]]), np.arange(40) % 2
    data = prepare(X, y, target(2 * ("classification" in learner.tasks)))
    assert_shortcuts_refit(learner, data, Batch.of([[0, 1], [0, 1, 2, 3]], 4))


@pytest.mark.parametrize("learner", [LDA(), KNN(), Tree(), Gamma(), Logistic()], ids=repr)
def test_models_refuse_too_few_columns(learner):
    data, batch, new = problem(0, 2)
    with pytest.raises(ValueError, match="all 6 columns"):
        learner.fit_batch(data, batch).predict(new[:, :2])


@given(seeds)
def test_knn_with_tapered_weights(seed):
    def taper(distances):
        return 1 - 0.9 * (distances / distances[:, -1:]) ** 2

    data, _, new = problem(seed, 0)
    oracle = KNeighborsRegressor(6, weights=taper)
    assert_like(KNN(6, weights="tapered"), oracle, data, Batch.of([[0, 2, 3]], 6), new, 2e-3)

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

import rase_plugins as rase
from rase_plugins.plotting import (
    ErrorDisplay,
    EtaDisplay,
    FeatureRankingDisplay,
    QValueDisplay,
    VoteShareDisplay,
    ZetaDisplay,
)

matplotlib.use("agg")
pytestmark = pytest.mark.filterwarnings("error::UserWarning")  # such as a collapsed layout

AWKWARD = ["$x$", "_private", "CD4+", r"$\nonsense{$"]
SMALL = {"n_estimators": 10, "n_candidates": 10, "n_iter": 2, "random_state": 0}
X = pd.DataFrame(
    np.random.default_rng(0).normal(size=(120, 6)), columns=[*AWKWARD, "long " * 60 + "end", "z"]
)
RESPONSE = X["CD4+"] + X["_private"] + np.random.default_rng(1).normal(size=120)
LABELS = np.where(RESPONSE > 0, r"$\nonsense{$", "$well$")


@pytest.fixture(scope="module")
def model():
    model = rase.RaSEClassifier(["lda", "qda"], **SMALL, threshold=0.4, oob_score=True)
    return model.fit(X, LABELS, X_val=X[:40], y_val=LABELS[:40])


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def drawn(texts):
    """Return what the texts say, having drawn them as plain text."""
    texts[0].figure.canvas.draw()
    assert not any(text.get_parse_math() for text in texts)
    return [text.get_text() for text in texts]


def test_ranking_shows_the_best_features_from_the_top(model):
    display = FeatureRankingDisplay.from_estimator(model, color="red")
    table, labels = model.ranking_table(), drawn(display.ax_.get_yticklabels())
    np.testing.assert_allclose([bar.get_width() for bar in display.bars_], table.eta)
    assert display.ax_.yaxis_inverted()
    for label, name in zip(labels, table.feature, strict=True):
        assert label == name or (len(label) <= 32 and label.endswith("end"))


def test_eta_follows_the_best_features_and_the_rest(model):
    display = EtaDisplay.from_estimator(model, n_features=2, feature_names=list("abcdef"), lw=3)
    order = model.ranking_table().index
    eta = np.array([result.eta for result in model.history_])
    expected = [*eta[:, order[:2]].T, eta[:, order[2:]].max(axis=1)]
    np.testing.assert_allclose([line.get_ydata() for line in display.ax_.lines], expected)
    assert drawn(display.ax_.get_legend().get_texts())[:2] == ["abcdef"[j] for j in order[:2]]


def test_legends_keep_awkward_names(model):
    zeta = ZetaDisplay(dict.fromkeys(AWKWARD, (0.25,))).plot()
    for display in (EtaDisplay.from_estimator(model), zeta):
        assert set(AWKWARD) <= set(drawn(display.ax_.get_legend().get_texts()))


def test_an_outcomes_own_error_name_stays_text():
    display = ErrorDisplay({"training": [2, 1]}, AWKWARD[-1]).plot()
    assert drawn([display.ax_.yaxis.label]) == AWKWARD[-1:]


def test_names_may_be_tuples(model):
    display = FeatureRankingDisplay.from_estimator(model, feature_names=list(enumerate("abcdef")))
    assert "(2, 'c')" in drawn(display.ax_.get_yticklabels())


def test_copies_count_for_their_first_and_covariates_are_not_ranked():
    screener = rase.RaSEScreener("lda", covariates=["z"], **SMALL | {"n_lineages": 2})
    screener.fit(X.assign(copy=X["CD4+"]), LABELS)
    pooled = [result.eta[2] + result.eta[6] for result in screener.history_]
    assert screener.eta_[6] > 0

    ranking = FeatureRankingDisplay.from_estimator(screener)
    at = ranking.names.index("CD4+")
    assert ranking.ax_.get_ylabel() == "Best 5 of 5 features"
    assert ranking.bars_[at].get_width() == pytest.approx(pooled[-1])
    assert np.flatnonzero(np.isnan(ranking.standard_error)).tolist() == [at]
    assert ranking.bars_.errorbar is not None

    eta = EtaDisplay.from_estimator(screener)
    assert (eta.names, eta.highest_other) == (ranking.names, None)
    np.testing.assert_allclose(eta.lines_[at].get_ydata(), pooled)


@pytest.mark.parametrize("keyword", ["color", "edgecolor", "edgecolors", "ec"])
def test_q_values_take_a_colour_by_any_of_its_names(keyword):
    display = QValueDisplay(["a", "b"], [0.01, 0.5], 0.1, 1).plot(**{keyword: "red"})
    assert display.dots_.get_edgecolors().tolist() == [[1, 0, 0, 1]]


def test_zeta_stacks_to_one(model):
    lda, qda = ZetaDisplay.from_estimator(model).bars_
    expected = [result.zeta["lda"] for result in model.history_]
    np.testing.assert_allclose([bar.get_height() for bar in lda], expected)
    np.testing.assert_allclose([bar.get_y() + bar.get_height() for bar in qda], 1)


def test_errors_are_those_of_the_history(model):
    display = ErrorDisplay.from_estimator(model)
    for line, kind in zip(display.lines_, ("training", "oob", "validation"), strict=True):
        assert list(line.get_ydata()) == [r.metrics[f"{kind}_error"] for r in model.history_]
    regressor = rase.RaSERegressor("linear", **SMALL | {"n_iter": 0}).fit(X, RESPONSE)
    assert ErrorDisplay.from_estimator(regressor).ax_.get_ylabel() == "Mean squared error"


def test_votes_of_two_classes(model):
    display = VoteShareDisplay.from_estimator(model, X, LABELS)
    is_wrong = model.predict(X) != LABELS
    shares = model.vote_shares(X)[:, 1]
    np.testing.assert_array_equal(display.wrong_.get_offsets()[:, 0], shares[is_wrong])
    assert display.threshold_line_.get_xdata()[0] == 0.4
    assert drawn(display.ax_.get_yticklabels()) == list(model.classes_)


def test_votes_of_many_classes_are_right_of_the_line_when_right():
    y = RESPONSE.rank().astype(int) // 21
    model = rase.RaSEClassifier("lda", **SMALL, threshold="training").fit(X, y)
    display = VoteShareDisplay.from_estimator(model, X, y)
    right, wrong = display.right_.get_offsets()[:, 0], display.wrong_.get_offsets()[:, 0]
    assert len(right) == (model.predict(X) == y).sum()
    assert wrong.max() <= 0 <= right.min()


@pytest.mark.parametrize(("threshold", "cut"), [(np.float32(0.25), 0.25), ([0.5, 0], 0)])
def test_a_threshold_need_not_be_a_python_float_or_an_array(threshold, cut):
    display = VoteShareDisplay([[0.6, 0.4]], [0], [0, 1], threshold).plot()
    assert (len(display.wrong_.get_offsets()), display.threshold_line_.get_xdata()[0]) == (1, cut)


def test_plot_draws_again_on_given_axes(model):
    figure, ax = plt.subplots()
    display = FeatureRankingDisplay.from_estimator(model, n_features=3)
    assert display.plot(ax) is display
    assert (display.ax_, display.figure_, len(ax.patches)) == (ax, figure, 3)


def test_mistakes_are_explained_and_leave_no_figure(model):
    screener = rase.RaSEScreener("lda", **SMALL).fit(X, LABELS)
    with pytest.raises(NotFittedError):
        ZetaDisplay.from_estimator(rase.RaSEClassifier())
    with pytest.raises(TypeError, match="pass that step"):
        EtaDisplay.from_estimator(make_pipeline(model))
    with pytest.raises(TypeError, match="needs a RaSEClassifier; got a RaSEScreener"):
        VoteShareDisplay.from_estimator(screener, X, LABELS)
    with pytest.raises(ValueError, match="has no errors"):
        ErrorDisplay.from_estimator(screener)
    with pytest.raises(ValueError, match="1 names for 6 features"):
        FeatureRankingDisplay.from_estimator(screener, feature_names=["a"])
    with pytest.raises(ValueError, match="label 'other'"):
        VoteShareDisplay.from_estimator(model, X[:1], ["other"])
    with pytest.raises(ValueError, match="same index in different orders"):
        VoteShareDisplay.from_estimator(model, X, pd.Series(LABELS)[::-1])
    assert not plt.get_fignums()

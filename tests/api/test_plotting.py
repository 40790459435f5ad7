import subprocess
import sys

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
    VoteShareDisplay,
    ZetaDisplay,
)

matplotlib.use("agg")
pytestmark = pytest.mark.filterwarnings(
    "error::UserWarning",  # such as a collapsed layout
    "ignore::DeprecationWarning",  # pyparsing's, at an older matplotlib, are UserWarnings too
)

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
    np.testing.assert_array_equal([line.get_ydata() for line in display.ax_.lines], expected)
    assert drawn(display.ax_.get_legend().get_texts())[:2] == ["abcdef"[j] for j in order[:2]]


def test_legends_keep_awkward_names(model):
    zeta = ZetaDisplay(dict.fromkeys(AWKWARD, (0.25,))).plot()
    for display in (EtaDisplay.from_estimator(model), zeta):
        assert set(AWKWARD) <= set(drawn(display.ax_.get_legend().get_texts()))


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
    assert not plt.get_fignums()


def test_matplotlib_waits_for_the_first_plot():
    code = "import sys, rase_plugins.plotting; print('matplotlib' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"

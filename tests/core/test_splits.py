"""Inner splits and samples: stratified, true to groups, and in the caller's row order."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import model_selection as selection
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import rase_plugins as rase
from rase_builtins.targets import Classes
from rase_core.protocols.prepare import prepare
from rase_core.protocols.splits import draw_folds, draw_sample
from rase_plugins.criteria import CrossValidation
from rase_plugins.learners import KNN

GROUPS = np.arange(120) // 6


@pytest.fixture
def replicates():
    """150 subjects with 6 near-identical rows each, whose labels are pure noise."""
    rng = np.random.default_rng(0)
    subject = np.arange(900) // 6
    X = rng.normal(size=(150, 20))[subject] + rng.normal(0, 0.02, (900, 20))
    return X, subject % 2, np.array([f"mouse {s}" for s in subject])


@pytest.mark.parametrize("criterion", ["cv", "loo"])
def test_groups_stop_replicates_from_leaking(replicates, criterion):
    X, y, groups = replicates
    assert rase.score_subspaces(X, y, [range(8)], KNN(3), criterion)[0] < 0.02
    assert rase.score_subspaces(X, y, [range(8)], KNN(3), criterion, groups=groups)[0] > 0.3


def test_the_default_fit_keeps_groups_whole(replicates, quick):
    X, y, groups = replicates
    assert rase.RaSEClassifier(**quick).fit(X, y).oob_error_ < 0.05
    assert rase.RaSEClassifier(**quick).fit(X, y, groups=groups).oob_error_ > 0.3


@pytest.mark.parametrize(
    "cv",
    [
        selection.KFold(3),
        selection.GroupKFold(4),
        selection.LeaveOneGroupOut(),
        selection.TimeSeriesSplit(3),
        selection.RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=0),
        selection.ShuffleSplit(4, test_size=0.3, random_state=0),
        [(range(60), range(60, 120))],
    ],
    ids=lambda cv: type(cv).__name__,
)
@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_any_splitter(two_classes, cv):
    X, y, *_ = two_classes
    X, oracle = X[:, [0, 4]], LinearDiscriminantAnalysis(solver="lsqr")
    wrong = [
        oracle.fit(X[train], y[train]).predict(X[test]) != y[test]
        for train, test in selection.check_cv(cv).split(X, y, GROUPS)
    ]
    score = rase.score_subspaces(X, y, [[0, 1]], "lda", CrossValidation(cv), groups=GROUPS)
    assert score == pytest.approx([np.concatenate(wrong).mean()])


def test_an_unseeded_splitter_is_seeded_by_the_fit(two_classes, quick):
    X, y, *_ = two_classes
    model = rase.RaSEClassifier(
        "lda", criterion=CrossValidation(selection.KFold(shuffle=True)), **quick
    )
    np.testing.assert_array_equal(model.fit(X, y).eta_, model.fit(X, y).eta_)


@given(st.integers(0, 1000), st.booleans())
def test_folds_and_samples_are_stratified_and_keep_groups_whole(seed, has_groups):
    rng = np.random.default_rng(seed)
    data = prepare(
        rng.normal(size=(120, 2)),
        1 * (GROUPS % 4 == 0),
        Classes(np.arange(2)),
        groups=GROUPS if has_groups else None,
    )
    sample = draw_sample(data, 0.6, rng)
    assert np.bincount(sample.y).tolist() == [54, 18]
    for train, test in [
        *draw_folds(data, 5, rng),
        (np.setdiff1d(data.index, sample.index), sample.index),
    ]:
        assert data.y[test].mean() == 0.25
        assert not has_groups or not set(data.groups[train]) & set(data.groups[test])


def test_a_capped_sample_keeps_a_rare_class_at_its_true_weight():
    rng = np.random.default_rng(0)
    data = prepare(
        rng.normal(size=(10_000, 1)), 1 * (np.arange(10_000) < 100), Classes(np.arange(2))
    )
    sample = draw_sample(data, 300, rng)
    assert sample.n_samples == pytest.approx(300, abs=1)
    assert sample.y.sum() > 30
    assert sample.class_weights[1] / sample.n_samples == pytest.approx(0.01)

"""Every bundled plugin keeps its contract, and each rule catches a plugin that breaks it."""

import threading

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.datasets import load_wine
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

import rase_plugins as rase
from rase_plugins import testing
from rase_plugins.learners import KNN, LDA, Cox, Poisson
from rase_plugins.sampling import Hierarchical

BUNDLED = [entry[:2] for entry in rase.list_plugins() if entry.origin.startswith("rase-plugins ")]
BUNDLED = [(kind, name) for kind, name in BUNDLED if kind != "task"]


@pytest.mark.parametrize(("kind", "name"), BUNDLED)
def test_bundled_plugin_passes(kind, name):
    assert getattr(testing, f"check_{kind}")(name) is None


def test_every_kind_is_bundled():
    assert {f"check_{kind}" for kind, _ in BUNDLED} == set(testing.__all__)


class Centroids:
    """Correct models, with one method for each step that a subclass below gets wrong."""

    def __init__(self, data, batch):
        self.subspaces = self.subspaces_of(batch)
        self.classes = self.classes_of(data)
        members = data.y == self.classes[:, None]
        self.present = members.any(axis=1)
        self.means = members @ data.X / np.maximum(members.sum(axis=1, keepdims=True), 1)

    def subspaces_of(self, batch):
        return list(batch)

    def classes_of(self, data):
        return np.arange(data.n_classes)

    def distances(self, X):
        squares = (X[:, None] - self.means) ** 2
        return np.array([squares[:, :, subspace].sum(axis=2) for subspace in self.subspaces])

    def probabilities(self, X):
        return softmax(np.where(self.present, -self.distances(X), -np.inf), axis=2)

    def predict_proba(self, X):
        return self.probabilities(X)

    def predict(self, X):
        return self.probabilities(X).argmax(axis=2)


class Sound(rase.Learner):
    def __init__(self, models=Centroids):
        self.models = models

    def fit_batch(self, data, batch):
        return self.models(data, batch)


class Transposed(Centroids):
    def predict(self, X):
        return super().predict(X).T


class CountsFromOne(Centroids):
    def predict(self, X):
        return super().predict(X) + 1


class Unseeded(Centroids):
    def __init__(self, data, batch):
        super().__init__(data, batch)
        self.means += np.random.default_rng().standard_normal(self.means.shape)


class ReadsPadding(Centroids):
    def subspaces_of(self, batch):
        return batch.features


class ScaledByBatch(Centroids):
    def distances(self, X):
        return super().distances(X) / len(self.subspaces)


class ScaledByRows(Centroids):
    def distances(self, X):
        return super().distances(X) / np.log(2 + len(X))


class Unnormalised(Centroids):
    def predict_proba(self, X):
        return self.probabilities(X) / 2


class SwapsClasses(Centroids):
    def predict_proba(self, X):
        return self.probabilities(X)[:, :, ::-1]


class LogsInBaseTwo(Centroids):
    def predict_log_proba(self, X):
        return np.log2(self.probabilities(X))


class CountsOnlyPresentClasses(Centroids):
    def classes_of(self, data):
        return np.unique(data.y)


class InvertsCovariance(Centroids):
    def __init__(self, data, batch):
        super().__init__(data, batch)
        self.precision = [np.linalg.inv(np.atleast_2d(np.cov(data.take(s).T))) for s in batch]


class AlwaysFails(Centroids):
    @property
    def ok(self):
        return np.zeros(len(self.subspaces), bool)


class HoldsLock(Centroids):
    def __init__(self, data, batch):
        super().__init__(data, batch)
        self.lock = threading.Lock()


class Overshoots(Centroids):
    def predict_proba(self, X):
        return 2 * self.probabilities(X) - 1 / len(self.classes)


class MissingClassAtTheCentre(Centroids):
    def __init__(self, data, batch):
        super().__init__(data, batch)
        self.means[~self.present], self.present[:] = data.center, True


class HedgesOnMissingClass(Centroids):
    def predict_proba(self, X):
        return 0.5 * self.probabilities(X) + 0.5 / len(self.classes)


class GivesNaN(Centroids):
    def predict_proba(self, X):
        return np.nan * self.probabilities(X)


class OneVerdict(Centroids):
    ok = True


class ForgetsWhenPickled(Centroids):
    def __getstate__(self):
        return vars(self) | {"means": self.means.round()}


class OnlyVotes:
    def __init__(self, data, batch):
        self.predict = Centroids(data, batch).predict


class KeepsState(Sound):
    def fit_batch(self, data, batch):
        self.means_ = data.X.mean(axis=0)
        return super().fit_batch(data, batch)


class ClaimsProbabilities(Sound):
    has_probabilities = True


class ClaimsNaN(Sound):
    accepts_nan = True


class EmptyGrid(Sound):
    grid = ()


class TaskAsText(Sound):
    tasks = "classification"


class FractionalSize(Sound):
    def max_size(self, data):
        return np.sqrt(data.n_samples)


class OneCount(Sound):
    def n_parameters(self, data, batch):
        return batch.width


class HalfDeviance(Sound):
    def deviance(self, data, batch):
        proba = self.fit_batch(data, batch).predict_proba(data.X)
        return -np.log(proba[:, np.arange(data.n_samples), data.y]) @ data.weights


class UnweightedDeviance(HalfDeviance):
    def deviance(self, data, batch):
        return 2 * super().deviance(data.subset(slice(None), np.ones(data.n_samples)), batch)


class DoubleDivergence(LDA):
    def divergence(self, data, batch):
        return 2 * super().divergence(data, batch)


class LeakyFolds(LDA):
    def out_of_fold(self, data, batch, fold, method):
        return getattr(self.fit_batch(data, batch), method)(data.X)


class LeakyLeaveOneOut(LDA):
    def leave_one_out(self, data, batch, method):
        return getattr(self.fit_batch(data, batch), method)(data.X)


class LosesItsModelsWhenPickled(Sound):
    def __getstate__(self):
        return {"models": ScaledByBatch}


class Locked(Sound):
    def __init__(self):
        super().__init__()
        self.lock = threading.Lock()


class OfPairs(Sound):
    max_columns = 2

    def fit_batch(self, data, batch):
        assert batch.sizes.max() <= 2
        return super().fit_batch(data, batch)


class NeedsNamesAndValidation(Sound):
    def fit_batch(self, data, batch):
        assert data.feature_names[0] == "alcohol"
        assert len(data.validation.y) == 178
        return super().fit_batch(data, batch)


class NeedsCurrentMoments(Sound):
    def fit_batch(self, data, batch):
        np.testing.assert_allclose(data.center, data.columns.mean(axis=1))
        return super().fit_batch(data, batch)


class OwnPoisson(rase.Learner):
    tasks = ("counts",)

    def fit_batch(self, data, batch):
        return Poisson().fit_batch(data, batch)

    def deviance(self, data, batch):
        return Poisson().deviance(data, batch)


class TripleCoxDeviance(Cox):
    def deviance(self, data, batch):
        return 3 * super().deviance(data, batch)


class NoisyMean:
    def __init__(self, data, batch):
        self.means = data.y.mean() * np.random.default_rng().uniform(0.5, 2, (len(batch), 1))

    def predict(self, X):
        return self.means.repeat(len(X), axis=1)


class Regressor(Sound):
    tasks = ("regression",)


class Picky(Sound):
    def __init__(self, n_classes):
        super().__init__()
        self.n_classes = n_classes

    def check_data(self, data):
        if data.n_classes != self.n_classes:
            raise ValueError(f"It needs {self.n_classes} classes.")

    def fit_batch(self, data, batch):
        assert data.n_classes == self.n_classes
        return super().fit_batch(data, batch)


@pytest.mark.parametrize(
    "learner",
    [
        Sound(),
        Sound(OnlyVotes),
        Picky(2),
        OfPairs(),
        NeedsCurrentMoments(),
        OwnPoisson(),
        KNN(4, weights="distance"),
        GaussianNB(),
        RidgeClassifier(),
        Ridge(),
        make_pipeline(SimpleImputer(), GaussianNB()),
        make_pipeline(SimpleImputer(), RidgeClassifier()),
    ],
    ids=lambda learner: type(learner).__name__,
)
def test_sound_learner_passes(learner):
    assert testing.check_learner(learner) is None


BROKEN_LEARNERS = {
    r"returned shape \(60, 5\)": Sound(Transposed),
    "class outside 0..1": Sound(CountsFromOne),
    "Fix every seed": Sound(Unseeded),
    "padded with -1": Sound(ReadsPadding),
    "fitted alone": Sound(ScaledByBatch),
    "other rows of X": Sound(ScaledByRows),
    "do not sum to 1": Sound(Unnormalised),
    "are the likeliest": Sound(SwapsClasses),
    "is not predict_proba": Sound(LogsInBaseTwo),
    "A fold may lack a class": Sound(CountsOnlyPresentClasses),
    "may be constant": Sound(InvertsCovariance),
    "ok is False": Sound(AlwaysFails),
    "Hold no lock": Sound(HoldsLock),
    "A probability is -": Sound(Overshoots),
    "It predicted the missing class": Sound(MissingClassAtTheCentre),
    "The class got probability 0.25": Sound(HedgesOnMissingClass),
    "predict_proba gave NaN": Sound(GivesNaN),
    r"ok has shape \(\)": Sound(OneVerdict),
    "when the models were pickled": Sound(ForgetsWhenPickled),
    "when the learner was pickled": LosesItsModelsWhenPickled(),
    "(?s)'Locked'.*Hold no lock": Locked(),
    "(?s)survival.*deviance differs": TripleCoxDeviance(),
    "set the learner's means_": KeepsState(),
    "has_probabilities = False": ClaimsProbabilities(OnlyVotes),
    "accepts_nan = False": ClaimsNaN(),
    "grid is empty": EmptyGrid(),
    "Give a tuple": TaskAsText(),
    "max_size returned": FractionalSize(),
    "one count for each subspace": OneCount(),
    "deviance differs from refitting": HalfDeviance(),
    "(?s)weighted.*deviance differs": UnweightedDeviance(),
    "divergence differs from refitting": DoubleDivergence(),
    "out_of_fold with predict differs": LeakyFolds(),
    "leave_one_out with predict differs": LeakyLeaveOneOut(),
    "must define fit_batch": rase.Learner(),
    "refused every table: It needs 7 classes": Picky(7),
    "is not a learner": Sound,
}


@pytest.mark.parametrize(("message", "learner"), BROKEN_LEARNERS.items(), ids=list(BROKEN_LEARNERS))
def test_broken_learner_fails(message, learner):
    with pytest.raises(rase.PluginError, match=message):
        testing.check_learner(learner)


def test_failure_names_the_plugin_and_the_input_and_keeps_the_traceback():
    with pytest.raises(rase.PluginError, match=r"(?s)learner 'Sound'.*Given: 2 classes") as caught:
        testing.check_learner(Sound(InvertsCovariance))
    assert isinstance(caught.value.__cause__, np.linalg.LinAlgError)


def test_small_units_hide_no_breach():
    X = np.random.default_rng(0).normal(size=(30, 5))
    with pytest.raises(rase.PluginError, match="Fix every seed"):
        testing.check_learner(Regressor(NoisyMean), X, 1e-6 * X[:, 0] ** 2)
    with pytest.raises(rase.PluginError, match="scored differently alone"):
        testing.check_criterion(lambda c: 1e-6 * error_rate(c) / len(c))


def error_rate(c):
    return (c.out_of_fold() != c.y).mean(axis=1)


def binary_only(c):
    if c.n_classes != 2:
        raise rase.IncompatibleError("it needs two classes")
    return error_rate(c)


def overwrites_labels(c):
    c.y[c.y == 0] = -1
    return error_rate(c)


def locked(function):
    lock = threading.Lock()

    def with_lock(*args):
        with lock:
            return function(*args)

    return with_lock


class ChangesWhenPickled:
    def __init__(self, function, then):
        self.function, self.then = function, then

    def __call__(self, *args):
        return self.function(*args)

    def __getstate__(self):
        return {"function": self.then}


@pytest.mark.parametrize(
    ("criterion", "learner"),
    [
        (error_rate, "lda"),
        (error_rate, "knn"),
        (error_rate, OfPairs()),
        (binary_only, "lda"),
        ("bic", "linear"),
    ],
)
def test_sound_criterion_passes(criterion, learner):
    assert testing.check_criterion(criterion, learner=learner) is None


BROKEN_CRITERIA = {
    r"returned shape \(60,\)": lambda c: (c.predict() != c.y).mean(axis=0),
    "Every score is NaN": lambda c: np.full(len(c), np.nan),
    "read-only": overwrites_labels,
    "changed on a second call": lambda c: np.random.default_rng().random(len(c)),
    "scored differently alone": lambda c: error_rate(c) / error_rate(c).max(),
    "The lowest score wins": lambda c: 1 - error_rate(c),
    "Hold no lock": locked(error_rate),
    "changed when it was pickled": ChangesWhenPickled(error_rate, lambda c: 2 * error_rate(c)),
}


@pytest.mark.parametrize(
    ("message", "criterion"), BROKEN_CRITERIA.items(), ids=list(BROKEN_CRITERIA)
)
def test_broken_criterion_fails(message, criterion):
    with pytest.raises(rase.PluginError, match=message):
        testing.check_criterion(criterion)


def test_criterion_that_was_never_tried_does_not_pass():
    with pytest.raises(rase.PluginError, match=r"cannot score the learner 'Sound'.*pass a learner"):
        testing.check_criterion("bic", learner=Sound())


def pairs(rng, count, context):
    return [rng.choice(context.data.n_features, 2, replace=False) for _ in range(count)]


def pairs_by_eta(rng, count, context):
    if context.eta is None:
        return pairs(rng, count, context)
    chances = context.eta / context.eta.sum()
    return [rng.choice(len(chances), 3, replace=False, p=chances) for _ in range(count)]


def trusts_iteration(rng, count, context):
    return [[context.eta.argmax()]] * count if context.iteration else pairs(rng, count, context)


@pytest.mark.parametrize("distribution", [pairs, Hierarchical(required=[3], min_size=3)])
def test_sound_distribution_passes(distribution):
    assert testing.check_distribution(distribution) is None


BROKEN_DISTRIBUTIONS = {
    "gave 10 subspaces": lambda rng, count, context: pairs(rng, 10, context),
    "index 12, which is out of range": lambda rng, count, context: rng.integers(1, 13, (count, 1)),
    "repeats feature": lambda rng, count, context: rng.integers(12, size=(count, 3)),
    "empty subspace": lambda rng, count, context: [[]] * count,
    "integer column indices": lambda rng, count, context: rng.random((count, 12)) < 0.3,
    "It drew 8, and max_size is 7": lambda rng, count, context: [range(8)] * count,
    "One seed gave two": lambda rng, *rest: pairs(np.random.default_rng(), *rest),
    "Two seeds gave one": lambda rng, *rest: pairs(np.random.default_rng(0), *rest),
    "eta is 0 for most": pairs_by_eta,
    "has not won": trusts_iteration,
    "Hold no lock": locked(pairs),
    "changed when it was pickled": ChangesWhenPickled(pairs, lambda rng, count, _: [[0]] * count),
}


@pytest.mark.parametrize(
    ("message", "distribution"), BROKEN_DISTRIBUTIONS.items(), ids=list(BROKEN_DISTRIBUTIONS)
)
def test_broken_distribution_fails(message, distribution):
    with pytest.raises(rase.PluginError, match=message):
        testing.check_distribution(distribution)


def test_a_max_size_of_zero_is_not_taken_for_the_default():
    with pytest.raises(ValueError, match="max_size"):
        testing.check_distribution(pairs, max_size=0)


BROKEN_SAMPLERS = {
    "zeta=None": lambda prior, zeta: prior + zeta,
    "Return 3 non-negative": lambda prior, zeta: [1, 1],
    "not all zero": lambda prior, zeta: prior if zeta is None else zeta * zeta.min(),
    "changed on a second call": lambda prior, zeta: np.random.default_rng().dirichlet(prior + 1),
    "Hold no lock": locked(lambda prior, zeta: prior),
    "changed when it was pickled": ChangesWhenPickled(lambda p, _: p, lambda p, _: p**2),
}


@pytest.mark.parametrize(("message", "sampler"), BROKEN_SAMPLERS.items(), ids=list(BROKEN_SAMPLERS))
def test_broken_learner_sampler_fails(message, sampler):
    with pytest.raises(rase.PluginError, match=message):
        testing.check_learner_sampler(sampler)


def test_checks_take_the_authors_own_table():
    X, y = load_wine(return_X_y=True, as_frame=True)
    by_name = Hierarchical(required=["alcohol"])
    with pytest.raises(rase.PluginError, match="no feature 'alcohol'"):
        testing.check_distribution(by_name)
    testing.check_distribution(by_name, X, y)
    testing.check_learner(QuadraticDiscriminantAnalysis(reg_param=0.01), X, y)
    testing.check_learner(NeedsNamesAndValidation(), X, y)
    with pytest.raises(rase.PluginError, match="it needs two classes"):
        testing.check_criterion(binary_only, X, y)
    with pytest.raises(ValueError, match="both X and y"):
        testing.check_learner("lda", X)

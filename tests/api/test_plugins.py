"""The registry, the events, and the errors that a plugin's author meets."""

import pickle
import subprocess
import sys
import threading
from importlib.metadata import version
from types import ModuleType, SimpleNamespace

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.naive_bayes import GaussianNB

import rase_plugins as rase
from rase_core.protocols.learner import SHORTCUTS
from rase_core.registry import installed_sources
from rase_plugins._plugins import registration
from rase_plugins.learners import LDA, QDA

X, y, _ = rase.datasets.make_sparse_lda(60, n_features=10, random_state=0)


@pytest.fixture(autouse=True)
def no_registrations(monkeypatch):
    monkeypatch.setattr(registration, "_runtime", {})


BOTH = {"learner": ["lda", "qda"]}


def small(learner="lda", **params):
    settings = {"n_estimators": 4, "n_candidates": 5, "n_iter": 1, "max_features": 3}
    return rase.RaSEClassifier.as_published(learner, random_state=0, **settings | params)


def constant(value):
    return lambda c: np.full(len(c), value)


def score(criterion):
    return rase.score_subspaces(X, y, [[0]], criterion=criterion)[0]


def names():
    return {entry.name for entry in rase.list_plugins()}


class Offers:
    def __init__(self, criteria):
        self.criteria = criteria

    @rase.hookimpl
    def rase_criteria(self):
        return self.criteria


class Recorder:
    def __init__(self):
        self.events, self.runs, self.threads, self.results = [], set(), set(), []

    def note(self, run, *event):
        self.events.append(event)
        self.runs.add(run)
        self.threads.add(threading.current_thread())

    @rase.hookimpl
    def rase_fit_start(self, run):
        self.note(run, "start")

    @rase.hookimpl
    def rase_progress(self, run, done, total):
        self.note(run, "progress", done, total)

    @rase.hookimpl
    def rase_round_end(self, run, result):
        self.note(run, "round", result.iteration)
        self.results.append(result)

    @rase.hookimpl
    def rase_fit_end(self, run, error):
        self.note(run, "end", error)


# Registration at run time


def test_each_kind_is_used_by_its_registered_name():
    rase.register_learner("bayes", GaussianNB())
    rase.register_criterion("flat", constant(0))
    rase.register_distribution("pair", lambda rng, count, context: [[2, 7]] * count)
    rase.register_learner_sampler("second", lambda prior, zeta: [0, 1])
    params = {"criterion": "flat", "distribution": "pair", "learner_sampler": "second"}
    model = small(["lda", "bayes"], **params).fit(X, y)
    assert model.zeta_ == {"lda": 0, "bayes": 1}
    assert np.flatnonzero(model.eta_).tolist() == [2, 7]
    assert model.record_.plugins["criterion flat"] == "registered at run time"


def test_registering_a_name_again_replaces_it():
    rase.register_criterion("mine", constant(1))
    rase.register_criterion("mine", constant(2))
    assert score("mine") == 2
    assert [entry.name for entry in rase.list_plugins()].count("mine") == 1


def test_the_latest_registration_wins_whichever_way_it_was_made():
    rase.register_criterion("mine", constant(1))
    rase.register(Offers({"mine": constant(2)}))
    assert score("mine") == 2
    rase.register_criterion("mine", constant(3))
    assert score("mine") == 3


def test_unregistering_restores_a_bundled_name():
    bundled = score("bic")
    rase.register_criterion("bic", constant(-1))
    assert score("bic") == -1
    rase.unregister("bic")
    assert score("bic") == bundled
    with pytest.raises(ValueError, match="not registered at run time"):
        rase.unregister("bic")


def test_running_a_cell_again_does_not_add_its_observer_twice():
    old, new = rase.register(Recorder()), rase.register(Recorder())
    named = rase.register(Recorder(), name="another")
    small().fit(X, y)
    assert not old.events
    assert new.events == named.events != []
    rase.unregister(new)
    small().fit(X, y)
    assert len(named.events) == 2 * len(new.events)


def test_a_module_is_a_plugin():
    module = ModuleType("mine")
    module.rase_criteria = rase.hookimpl(lambda: {"mine": constant(5)})
    rase.register(module)
    assert score("mine") == 5


@pytest.mark.parametrize("name", ["auto", GaussianNB()])
def test_a_name_must_be_usable(name):
    with pytest.raises(ValueError, match="string other than 'auto'"):
        rase.register_learner(name, GaussianNB())


def test_an_unknown_name_gets_a_guess_and_the_way_out():
    with pytest.raises(rase.PluginError, match=r"Did you mean 'logistic'.*register_learner"):
        small("logistc").fit(X, y)


def test_list_plugins_says_where_each_name_came_from():
    mine = rase.register_learner("mine", GaussianNB())
    listed = {(entry.kind, entry.name): entry for entry in rase.list_plugins()}
    assert listed["learner", "mine"][2:] == ("registered at run time", mine)
    assert listed["criterion", "ric"].origin == f"rase-plugins {version('rase-plugins')}"
    assert list(listed) == sorted(listed)


def test_plugins_of_one_estimator_win_there_and_are_seen_nowhere_else():
    rase.register_criterion("mine", lambda c: -c.sizes)
    own = Offers({"mine": lambda c: c.sizes, "private": constant(0)})
    smallest = small(criterion="mine", n_candidates=50, plugins=[own]).fit(X, y)
    largest = small(criterion="mine", n_candidates=50).fit(X, y)
    assert {len(subspace) for subspace in smallest.subspaces_} == {1}
    assert {len(subspace) for subspace in largest.subspaces_} == {3}
    assert "Offers" in smallest.record_.plugins["criterion mine"]
    assert "private" not in names()


class Misspelt:
    @rase.hookimpl
    def rase_round_ends(self, run, result):
        pass


class WrongArgument:
    @rase.hookimpl
    def rase_round_end(self, outcome):
        pass


class Unmarked(Offers):
    def rase_round_end(self, result):
        pass


@pytest.mark.parametrize("use", [rase.register, lambda plugin: small(plugins=[plugin]).fit(X, y)])
@pytest.mark.parametrize(
    ("plugin", "message"),
    [
        (Misspelt(), r"unknown hook 'rase_round_ends'.*rase_round_end\(run, result\)"),
        (WrongArgument(), r"(?s)outcome.*rase_round_end\(run, result\)"),
        (Unmarked({}), "Mark rase_round_end with @rase_plugins.hookimpl"),
        (GaussianNB(), "Nothing would call the plugin"),
        (Recorder, "Pass an instance"),
        (Offers([constant(0)]), "Return a dict from each name to its criterion"),
    ],
)
def test_a_malformed_plugin_is_refused_and_not_kept(use, plugin, message):
    with pytest.raises(rase.PluginError, match=message):
        use(plugin)
    assert not registration._runtime


# Entry points

OFFERING = """
import rase_plugins as rase

@rase.hookimpl
def rase_criteria():
    return {{{name!r}: lambda c: 0 * c.sizes + {value}}}
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lay out a one-module distribution as an installer would."""
    modules = []

    def install(name, source):
        (tmp_path / f"{name}.py").write_text(source)
        info = tmp_path / f"{name}-1.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[rase_plugins]\n{name} = {name}\n")
        modules.append(name)
        monkeypatch.syspath_prepend(tmp_path)
        installed_sources.cache_clear()

    yield install
    installed_sources.cache_clear()
    for name in modules:
        sys.modules.pop(name, None)


def test_two_installed_plugins_clash_only_when_the_name_is_used(install):
    install("first_rival", OFFERING.format(name="shared", value=1))
    install("second_rival", OFFERING.format(name="shared", value=2))
    origins = [entry.origin for entry in rase.list_plugins() if entry.name == "shared"]
    assert origins == ["first_rival 1.0", "second_rival 1.0"]
    assert np.isfinite(score("ric"))
    with pytest.raises(rase.PluginError, match=r"both first_rival 1\.0 and second_rival 1\.0"):
        score("shared")
    rase.register_criterion("shared", constant(3))
    assert score("shared") == 3


def test_an_installed_plugin_cannot_silently_take_a_bundled_name(install):
    install("usurper", OFFERING.format(name="ric", value=1))
    with pytest.raises(rase.PluginError, match=r"both rase-plugins .* and usurper"):
        score("ric")


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import a_module_that_is_missing", "ModuleNotFoundError"),
        ("def broken(:", "SyntaxError"),
        (OFFERING.format(name="lost", value=0).replace("criteria", "criterions"), "unknown hook"),
        (OFFERING.format(name="lost", value=0).replace("return", "return 1 / 0 or"), "ZeroDiv"),
    ],
    ids=["import", "syntax", "misspelt", "raises"],
)
def test_a_broken_entry_point_warns_once_and_is_skipped(install, source, cause):
    install("a_broken_one", source)
    install("a_sound_one", OFFERING.format(name="sound", value=4))
    with pytest.warns(UserWarning, match=f"Skipped the plugin 'a_broken_one'.*{cause}") as caught:
        scores = [score("sound"), score("sound")]
    assert scores == [4, 4]
    assert sum("Skipped" in str(warning.message) for warning in caught) == 1
    assert "lost" not in names()


# Events


def test_events_come_in_order_with_one_run():
    recorder = Recorder()
    model = small(n_estimators=25, plugins=[recorder]).fit(X, y)
    milestones = [event for event in recorder.events if event[0] != "progress"]
    assert milestones == [("start",), ("round", 0), ("round", 1), ("end", None)]
    progress = [event[1] for event in recorder.events if event[0] == "progress"]
    assert progress == sorted(set(progress))
    for iteration, done in enumerate((25, 50)):
        before = recorder.events[recorder.events.index(("round", iteration)) - 1]
        assert before == ("progress", done, 50)
    assert [run.estimator for run in recorder.runs] == [model]
    assert recorder.results == model.history_


def test_events_fire_in_the_thread_that_called_fit():
    recorder, scorers = Recorder(), set()

    def criterion(c):
        scorers.add(threading.current_thread())
        return c.sizes

    model = small(criterion=criterion, n_estimators=40, n_jobs=2, plugins=[recorder])
    caller = threading.Thread(target=model.fit, args=(X, y))
    caller.start()
    caller.join()
    assert recorder.events[-1] == ("end", None)
    assert recorder.threads == {caller}
    assert scorers - {caller}


def test_plugins_get_read_only_arrays():
    recorder, arrays = Recorder(), []

    def criterion(c):
        arrays.extend([c.X, c.y, c.weights, c.sizes, c.batch.features, c.predict()])
        return c.sizes

    def distribution(rng, count, context):
        arrays.extend([context.data.X, context.data.center, context.eta])
        return [[0]] * count

    def sampler(prior, zeta):
        arrays.extend([prior, zeta])
        return prior

    params = {"criterion": criterion, "distribution": distribution, "learner_sampler": sampler}
    small(**BOTH, plugins=[recorder], **params).fit(X, y)
    for result in recorder.results:
        arrays.extend([result.eta, *result.eta_by_learner.values()])
    assert {array.flags.writeable for array in arrays if array is not None} == {False}


def test_a_failed_fit_ends_with_its_error_and_bad_input_starts_nothing():
    recorder = Recorder()
    with pytest.raises(ValueError, match="class"):
        small(plugins=[recorder]).fit(X, np.zeros(len(y)))
    assert not recorder.events
    with pytest.raises(ZeroDivisionError) as caught:
        small(criterion=lambda c: 1 / 0, plugins=[recorder]).fit(X, y)
    assert recorder.events == [("start",), ("end", caught.value)]


# Shortcuts


class Reweighted(LDA):
    def fit_batch(self, data, batch):
        return super().fit_batch(data.subset(slice(None), 1 + 9.0 * data.y), batch)


class ChangesFit:
    def fit_batch(self, data, batch):
        return QDA().fit_batch(data, batch)


class Mixed(ChangesFit, LDA):
    pass


class Renamed(LDA):
    name = "renamed"


@pytest.mark.parametrize("learner", [Reweighted, Mixed])
def test_a_subclass_that_changes_the_fit_loses_the_shortcuts(learner):
    assert all(getattr(learner, name) is getattr(rase.Learner, name) for name in SHORTCUTS)


@pytest.mark.parametrize("metric", ["error", "brier"])
def test_such_a_subclass_is_scored_by_its_own_fit(metric):
    criterion = rase.criteria.CrossValidation(metric=metric)
    mixed, qda, lda = (
        rase.score_subspaces(X, y, [[0, 1], [2, 3, 4], [5, 6]], learner, criterion)
        for learner in (Mixed(), "qda", "lda")
    )
    np.testing.assert_allclose(mixed, qda, rtol=1e-4)
    assert not np.allclose(mixed, lda, rtol=1e-3)


def test_a_subclass_that_keeps_the_fit_keeps_them():
    assert all(getattr(Renamed, name) is getattr(LDA, name) for name in SHORTCUTS)


# A plugin's mistakes


def buggy(*args):
    raise KeyError("the author's bug")


class BuggyLearner(rase.Learner):
    fit_batch = buggy


class BuggyClassifier(GaussianNB):
    predict = buggy


class BuggyObserver:
    @rase.hookimpl
    def rase_round_end(self):
        buggy()


@pytest.mark.parametrize(
    ("params", "culprit"),
    [
        ({"learner": BuggyLearner()}, "learner 'BuggyLearner'"),
        ({"learner": BuggyClassifier()}, "learner 'BuggyClassifier'"),
        ({"criterion": buggy}, "criterion 'buggy'"),
        ({"criterion": buggy, "n_jobs": 2}, "criterion 'buggy'"),
        ({"distribution": buggy}, "distribution 'buggy'"),
        (BOTH | {"learner_sampler": buggy}, "learner sampler 'buggy'"),
        ({"plugins": [BuggyObserver()]}, f"plugin '{__name__}.BuggyObserver'"),
    ],
)
def test_a_plugins_bug_propagates_with_its_name(params, culprit):
    model = small(**params)
    with pytest.raises(KeyError, match="the author's bug") as caught:
        model.fit(X, y)
    assert f"Raised while running the {culprit}." in caught.value.__notes__
    assert not hasattr(model, "eta_")


def test_a_bug_is_reported_under_the_registered_name():
    rase.register_criterion("mine", lambda c: buggy())
    with pytest.raises(KeyError) as caught:
        small(criterion="mine").fit(X, y)
    assert "Raised while running the criterion 'mine'." in caught.value.__notes__


class Returns(rase.Learner):
    def __init__(self, predict):
        self.predict = predict

    def fit_batch(self, data, batch):
        return SimpleNamespace(predict=lambda X: self.predict(len(batch), len(X)))


def always(subspace):
    return {"distribution": lambda rng, count, context: [subspace] * count}


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"criterion": lambda c: 0.5}, r"returned shape \(\)\. Return one score for each"),
        ({"criterion": lambda c: c.predict()}, r"returned shape \(\d+, 60\)"),
        ({"criterion": rase.criteria.BIC}, r"an instance \(not the class\)"),
        ({"learner": GaussianNB}, r"an instance \(not the class\)"),
        ({"learner": Returns(lambda b, m: np.zeros((m, b)))}, r"'Returns'.*\(subspaces, rows\)"),
        ({"learner": Returns(lambda b, m: np.full((b, m), 2))}, r"class outside 0\.\.1"),
        ({"learner": Returns(lambda b, m: np.full((b, m), -1))}, r"class outside 0\.\.1"),
        ({"learner": Returns(lambda b, m: np.full((b, m), 0.5))}, r"class outside 0\.\.1"),
        (always([0, 10]), r"index 10, which is out of range\. Use 0\.\.9"),
        (always([0, 2**32]), "index 4294967296, which is out of range"),
        (always([0, -1]), "index -1, which is out of range"),
        (always([3, 3]), "repeats feature 3"),
        (always([]), "empty subspace"),
        (always([0.0, 1.0]), "integer column indices"),
        (always(3), "integer column indices"),
        ({"distribution": lambda rng, count, context: [[0]]}, "gave 1 subspaces"),
        (BOTH | {"learner_sampler": lambda prior, zeta: [1]}, "Return 2 non-negative"),
        (BOTH | {"learner_sampler": lambda prior, zeta: [1, np.nan]}, "Return 2 non-negative"),
    ],
)
def test_a_wrong_result_gets_a_clear_error(params, message):
    with pytest.raises(rase.PluginError, match=message):
        small(**params).fit(X, y)


# Other processes


def arriving(model):
    """Return a model as a process that never ran the registration would unpickle it."""
    pickled = pickle.dumps(model)
    registration._runtime.clear()
    return pickle.loads(pickled)


class BreaksOnArrival:
    def __reduce__(self):
        return buggy, ()


@pytest.mark.parametrize("cargo", [threading.Lock(), BreaksOnArrival()])
def test_a_plugin_that_cannot_travel_stops_only_estimators_that_use_it(cargo):
    rase.register_criterion("stuck", lambda c, cargo=cargo: c.sizes)
    rase.register_criterion("free", lambda c: c.sizes)
    model = arriving(small(criterion="free"))
    assert model.fit(X, y).eta_.any()
    with pytest.raises(rase.PluginError, match="'stuck' could not be sent to this process"):
        model.set_params(criterion="stuck").fit(X, y)


def test_an_observer_that_cannot_travel_is_skipped_with_a_warning():
    rase.register(Recorder()).lock = threading.Lock()
    model = arriving(small())
    with pytest.warns(UserWarning, match=r"Skipped the plugin '.*Recorder'.*lock"):
        model.fit(X, y)


def test_a_fitted_model_carries_only_the_names_that_it_used():
    rase.register(Offers({"used": lambda c: c.sizes, "unused": constant(0)}))
    fitted = small(criterion="used").fit(X, y)
    again = clone(arriving(fitted))
    np.testing.assert_array_equal(again.fit(X, y).eta_, fitted.eta_)
    with pytest.raises(rase.PluginError, match="Unknown criterion 'unused'"):
        again.set_params(criterion="unused").fit(X, y)


SCRIPT = """
import pickle

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.model_selection import GridSearchCV

import rase_plugins as rase


class Centroid(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.means_ = np.array([X[y == k].mean(axis=0) for k in self.classes_])
        return self

    def predict(self, X):
        return self.classes_[((X[:, None] - self.means_) ** 2).sum(axis=2).argmin(axis=1)]


class Reweighted(rase.learners.LDA):
    def fit_batch(self, data, batch):
        return super().fit_batch(data.subset(slice(None), 1 + 9.0 * data.y), batch)


def worst_class_error(c):
    wrong = c.out_of_fold(3) != c.y
    return np.max([wrong[:, c.y == k].mean(axis=1) for k in range(c.n_classes)], axis=0)


rase.register_learner("centroid", Centroid())
rase.register_learner("reweighted", Reweighted())
rase.register_criterion("worst", worst_class_error)

X, y, _ = rase.datasets.make_sparse_lda(60, n_features=10, random_state=0)
model = rase.RaSEClassifier.as_published(
    "lda", criterion="worst", n_estimators=4, n_candidates=5, random_state=0
)
found = {}
for name in ("lda", "centroid", "reweighted"):
    unfitted = clone(model).set_params(learner=name)
    fitted = clone(unfitted).fit(X, y)
    found[name] = pickle.dumps(unfitted), pickle.dumps(fitted), fitted.vote_shares(X)
grid = {"learner": list(found)}
scores = [
    GridSearchCV(model, grid, cv=2, n_jobs=n_jobs, error_score="raise")
    .fit(X, y)
    .cv_results_["mean_test_score"]
    for n_jobs in (1, 2)
]
with open("results.pickle", "wb") as file:
    pickle.dump((found, scores), file)
"""


@pytest.fixture(scope="module")
def script_results(tmp_path_factory):
    """What a script that defines its plugins in __main__ leaves for this process."""
    folder = tmp_path_factory.mktemp("script")
    (folder / "script.py").write_text(SCRIPT)
    subprocess.run([sys.executable, "script.py"], cwd=folder, check=True)
    return pickle.loads((folder / "results.pickle").read_bytes())


def test_a_scripts_plugins_reach_grid_search_workers_and_other_processes(script_results):
    found, (serial, parallel) = script_results
    np.testing.assert_array_equal(parallel, serial)
    for unfitted, _, shares in found.values():
        model = clone(pickle.loads(unfitted)).fit(X, y)
        np.testing.assert_array_equal(model.vote_shares(X), shares)
    assert not {"centroid", "reweighted", "worst"} & names()


@pytest.mark.parametrize("learner", ["lda", "reweighted", "centroid"])
def test_a_model_fitted_in_a_script_predicts_and_refits_elsewhere(script_results, learner):
    _, fitted, shares = script_results[0][learner]
    model = pickle.loads(fitted)
    np.testing.assert_array_equal(model.vote_shares(X), shares)
    np.testing.assert_array_equal(clone(model).fit(X, y).vote_shares(X), shares)

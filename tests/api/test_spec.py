import functools
import json
import os
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics, model_selection
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.gaussian_process import GaussianProcessClassifier, kernels
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import rase_plugins as rase
from rase_plugins._recipes.description import describe
from rase_plugins._recipes.spec import spec_of, value_of

AGES = np.full(60, 73.0419)
CV = rase.criteria.CrossValidation


def stored(value):
    return json.loads(json.dumps(spec_of(value), allow_nan=False))


def penalised(candidates, ages=None):
    return candidates.sizes


def closure(ages):
    return lambda candidates: candidates.sizes * ages[0]


class Aged:
    def __init__(self, ages):
        self.ages = ages
        self.calls = 0

    def __call__(self, candidates):
        self.calls += 1
        return self.ages

    def __repr__(self):
        return f"Aged({self.ages})"


class Tunable(BaseEstimator):
    def __init__(self, k=1, ages=None):
        self.k = k
        self.ages = ages


def frozen(slope):
    return FrozenEstimator(LinearRegression().fit([[0], [1]], [0, slope]))


KNOWN = [
    *(None, True, 2, 2.0, 0.5, np.nan, -np.inf, "cv", [1, 2], (1, 2), {1, 2}, range(3)),
    {0: 1, "0": 2, ("a", 1): 3},
    {"lda": 1, "knn": 2},
    {"knn": 2, "lda": 1},
    {rase.learners.KNN(scale=True): 0.5, SVC(): 0.5},
    np.arange(6.0).reshape(2, 3),
    np.array([np.nan, 1]),
    np.array(["a", 1], object),
    pd.Series([1.0, 2.0], ["b", "a"]),
    rase.sampling.Hierarchical(weights=np.arange(2000.0)),
    rase.sampling.Hierarchical(weights=np.r_[np.arange(1000.0), 7, np.arange(1001.0, 2000)]),
    rase.sampling.adaptive,
    CV([(np.arange(3), np.arange(3, 5))]),
    CV(model_selection.KFold(3, shuffle=True, random_state=np.random.RandomState(0))),
    CV(model_selection.KFold(3, shuffle=True, random_state=np.random.RandomState(1))),
    CV(model_selection.RepeatedStratifiedKFold(n_splits=3, n_repeats=2)),
    CV(model_selection.RepeatedStratifiedKFold(n_splits=4, n_repeats=2)),
    CV(model_selection.PredefinedSplit([0, 1, 0])),
    CV(model_selection.LeaveOneGroupOut(), metrics.f1_score),
    metrics.get_scorer("roc_auc"),
    metrics.make_scorer(metrics.fbeta_score, beta=2),
    metrics.make_scorer(metrics.fbeta_score, beta=2, greater_is_better=False),
    DecisionTreeClassifier(max_features=1),
    DecisionTreeClassifier(max_features=1.0),
    make_pipeline(FunctionTransformer(np.log1p), OneHotEncoder(), StandardScaler(), SVC(C=3)),
    GaussianProcessClassifier(2 * kernels.RBF(3.0)),
    rase.RaSEClassifier("lda"),
]
HOLDERS = [
    lambda ages: functools.partial(penalised, ages=ages),
    lambda ages: functools.partial(penalised, ages=list(ages)),
    lambda ages: Aged(ages).__call__,
    lambda ages: Aged(pd.DataFrame({"age": ages})),
    lambda ages: Tunable(ages=ages.tolist()),
    lambda ages: CV(metric=closure(ages)),
    lambda ages: metrics.make_scorer(metrics.f1_score, sample_weight=ages),
    lambda ages: make_pipeline(FunctionTransformer(np.add, kw_args={"ages": ages}), SVC()),
    lambda ages: frozen(ages[0]),
    closure,
    Aged,
]


@pytest.mark.parametrize("value", KNOWN, ids=lambda value: type(value).__name__)
def test_known_values_come_back_with_nothing_passed_again(value):
    copy = value_of(stored(value))
    assert type(copy) is type(value)
    assert spec_of(copy) == spec_of(value) == stored(value)
    assert " at 0x" not in str(describe(value))


def test_values_that_differ_have_different_specs():
    specs = [spec_of(value) for value in KNOWN]
    assert [specs.count(spec) for spec in specs] == [1] * len(specs)


def test_every_bundled_plugin_is_known_by_name():
    for entry in rase.list_plugins():
        if entry.origin.startswith("rase-plugins"):
            assert "hash" not in json.dumps(spec_of(entry.value))
            assert describe(value_of(stored(entry.value))) == describe(entry.value)


def test_a_splitter_comes_back_with_its_random_state():
    splitter = model_selection.ShuffleSplit(2, random_state=np.random.RandomState(3))
    copy = value_of(stored(splitter))
    assert np.array_equal(next(copy.split(AGES))[1], next(splitter.split(AGES))[1])


@pytest.mark.parametrize("holding", HOLDERS)
def test_bound_rows_enter_the_hash_and_nothing_else(holding):
    value, same, other = holding(AGES), holding(AGES.copy()), holding(AGES + 1)
    assert "73.04" not in f"{spec_of(value)} {describe(value)}"
    assert spec_of(value) == spec_of(same) != spec_of(other)
    assert describe(value) == describe(same) != describe(other)
    assert spec_of(value_of(stored(value), [other, same])) == spec_of(value)
    with pytest.raises(rase.PluginError, match="differs"):
        value_of(stored(value), [other])
    with pytest.raises(rase.PluginError, match="Register it, or pass it again"):
        value_of(stored(value))


def test_own_code_is_found_among_registered_plugins():
    rase.register_criterion("mine", penalised)
    try:
        assert value_of(stored(penalised)) is penalised
    finally:
        rase.unregister("mine")


@pytest.mark.parametrize("cls", [Tunable, XGBClassifier])
def test_a_tuned_estimator_is_rebuilt_from_an_untuned_one(cls):
    setting = {"k": 3} if cls is Tunable else {"max_depth": 3}
    for offer in (cls, cls()):
        assert setting.items() <= value_of(stored(cls(**setting)), [offer]).get_params().items()
    assert "=3" in describe(cls(**setting))


def defined(*cells):
    namespace = {"__name__": "__main__"}
    for cell in cells:
        exec(cell, namespace)
    return namespace["f"]


def test_the_hash_follows_what_the_code_does():
    source = "import numpy as np\nK = 2\ndef g(c): return c + 1\n"
    function = "def f(c):\n    return np.sum(g(c), axis=0) * K if c else 0\n"
    spec = spec_of(defined(source + function))
    assert spec_of(defined(source, "# another cell\n" + function)) == spec
    for old, new in [("K = 2", "K = 3"), ("+ 1", "- 1"), ("sum", "max"), ("axis", "initial")]:
        assert spec_of(defined((source + function).replace(old, new))) != spec


SETTINGS_IN_USE = {
    "copied to a model": """
class Mine:
    def fit_batch(self, data, model):
        model.alpha = self.alpha
f = Mine()
f.alpha = SETTING""",
    "an attribute of a function": "def f(c): return f.penalty * c\nf.penalty = SETTING",
    "before a walrus": "K = SETTING\ndef f(c): return K * (size := c) + size",
    "before an or": "K = SETTING\ndef f(c): return max(K, c or 1)",
    "put into an array": "K = SETTING\ndef f(scores, at): scores[at] = K",
    "under a library's name": """
import functools, sklearn.metrics
@functools.wraps(sklearn.metrics.f1_score)
def f(y, predictions): return SETTING""",
}


@pytest.mark.parametrize("case", SETTINGS_IN_USE)
def test_a_setting_that_the_code_only_reads_enters_the_hash(case):
    one, same, other = (defined(SETTINGS_IN_USE[case].replace("SETTING", n)) for n in "112")
    assert spec_of(one) == spec_of(same) != spec_of(other)


def test_running_the_code_does_not_change_its_hash():
    calls, cache, tally, count = [], {}, {"n": 0}, 0

    def counting(candidates):
        nonlocal count
        count += 1
        counting.calls += 1
        tally["n"] += 1
        cache[candidates] = 1
        calls.append(candidates)

    counting.calls = 0
    for value in (counting, Aged(AGES)):
        before = spec_of(value)
        value(None)
        assert spec_of(value) == before


def test_specs_are_the_same_in_every_process_and_import_nothing_slow():
    program = """
import dataclasses, functools, sys, numpy as np, rase_plugins as rase
from rase_plugins._recipes.spec import spec_of
@dataclasses.dataclass
class Settings:
    names: set
class Mine(rase.Learner):
    def fit_batch(self, data, batch):
        return super().fit_batch(data, batch) if data in {"a", "b", "c"} else Settings
f = functools.partial(lambda c, s: np.sum(c), s=Settings({"x", "y", "z"}))
print(spec_of([Mine(), f, rase.learners.LDA()]))
assert not {"mlflow", "skops"} & set(sys.modules)
"""
    run = functools.partial(subprocess.check_output, [sys.executable, "-c", program])
    one, other = (run(env=os.environ | {"PYTHONHASHSEED": seed}) for seed in "12")
    assert one == other


def test_odd_objects_never_raise():
    class Hostile:
        def __getattr__(self, name):
            raise RuntimeError(name)

    loop = []
    loop.append(loop)
    for value in (Hostile(), loop, threading.Lock(), iter(AGES), sys, object(), Aged(sys.stdout)):
        assert stored(value) == spec_of(value)
        assert " at 0x" not in str(describe(value))


@pytest.mark.parametrize(
    "name", ["os.system", "sklearn.datasets.fetch_openml", "numpy.load", "load", "this.s"]
)
def test_a_spec_cannot_name_other_code(name):
    with pytest.raises(rase.PluginError, match=name):
        value_of({"name": name, "params": {}})
    assert "this" not in sys.modules


def test_descriptions_are_short_and_plain():
    assert describe({"lda": 3, 1: [0.5, np.int64(2)]}) == {"lda": 3, 1: [0.5, 2]}
    assert describe(SVC(C=2)) == "SVC(C=2)"
    assert describe(CV(3, metrics.f1_score)) == "CrossValidation(cv=3, metric=f1_score)"
    assert describe(list(range(500))).startswith("list of 500 items #")
    assert describe(penalised) == f"penalised #{spec_of(penalised)['hash'][:8]}"

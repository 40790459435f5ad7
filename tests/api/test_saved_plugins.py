"""Every way of giving every kind of plugin, saved in one process and loaded in another."""

import inspect
import json
import shutil
import subprocess
import sys

import lab_plugins
import pytest

import rase_plugins as rase

KINDS = ("plain", "storable", "sklearn", "criterion", "distribution", "learner_sampler")
WAYS = ("object", "name", "plugins", "register", "installed")
CASES = [f"{kind} {way}" for kind in KINDS for way in WAYS]
CASES += [f"{kind} {way}" for kind in KINDS[:3] for way in ("list", "dict")]

OFFERS = """
import lab_knn, lab_plugins, rase_plugins as rase
from sklearn.naive_bayes import GaussianNB

OBJECTS = {
    "plain": lab_plugins.Centroid(), "storable": lab_knn.KNN(), "sklearn": GaussianNB(),
    "criterion": lab_plugins.smallest, "distribution": lab_plugins.pairs,
    "learner_sampler": lab_plugins.even,
}

class Offers:
    def __init__(self, prefix):
        self.prefix = prefix
    def named(self, *kinds):
        return {f"{self.prefix} {kind}": OBJECTS[kind] for kind in kinds}
    @rase.hookimpl
    def rase_learners(self):
        return self.named("plain", "storable", "sklearn")
    @rase.hookimpl
    def rase_criteria(self):
        return self.named("criterion")
    @rase.hookimpl
    def rase_distributions(self):
        return self.named("distribution")
    @rase.hookimpl
    def rase_learner_samplers(self):
        return self.named("learner_sampler")

installed = Offers("installed")

def parameter_of(kind):
    return kind if kind in ("criterion", "distribution", "learner_sampler") else "learner"

def register():
    rase.register(Offers("register"))
    for kind, plugin in OBJECTS.items():
        getattr(rase, f"register_{parameter_of(kind)}")(f"name {kind}", plugin)
"""
START = f"""
import json, warnings, numpy as np, rase_plugins as rase
warnings.simplefilter("error")
X = np.random.default_rng(0).normal(size=(40, 5))
y = X[:, 0] > 0
CASES, results = {CASES}, {{}}
"""
SAVE = """
import lab_offers
lab_offers.register()
for case in CASES:
    kind, way = case.split()
    plugin = lab_offers.OBJECTS[kind]
    given = {
        "object": plugin, "list": [plugin, f"name {kind}"], "dict": {plugin: 2, f"name {kind}": 1}
    }.get(way, f"{way} {kind}")
    model = rase.RaSEClassifier(
        ["lda", "qda"], n_estimators=4, n_candidates=3, n_iter=0, tracking=False, random_state=0,
        plugins=[lab_offers.Offers("plugins")] if way == "plugins" else None,
    ).set_params(**{lab_offers.parameter_of(kind): given}).fit(X, y)
    rase.save(model, case)
    first = model.predict_proba(X).tolist()
    results[case] = first, model.set_params(warm_start=True, n_iter=1).fit(X, y).eta_.tolist()
print(json.dumps(results))
"""
LOAD = """
import ast
models, asked = {}, {}
for case in sorted(CASES, key=lambda case: case != "storable installed"):
    try:
        asked[case], models[case] = [], rase.load(case)
    except rase.PluginError as error:
        asked[case] = ast.literal_eval(str(error).partition("trusted=")[2].removesuffix(")."))
        models[case] = rase.load(case, asked[case])
    results[case] = [models[case].predict_proba(X).tolist()]
import lab_offers
lab_offers.register()
for case, model in models.items():
    results[case].append(model.set_params(warm_start=True, n_iter=1).fit(X, y).eta_.tolist())
print(json.dumps([results, asked]))
"""
LOAD_UNINSTALLED = """
import sys
try:
    rase.load("storable name")
except rase.PluginError as error:
    results["refusal"] = str(error)
assert "lab_knn" not in sys.modules
model = rase.load("storable name", ["lab_knn.KNNModels"])
results["probabilities"] = model.predict_proba(X).tolist()
model._ensemble.members[0].models.n_neighbors = np.full(4, 1000)
rase.save(model, "damaged")
try:
    rase.load("damaged")
except ValueError as error:
    results["damage"] = str(error)
print(json.dumps(results))
"""


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    shutil.copy(lab_plugins.__file__, folder)
    shutil.copy(inspect.getfile(rase.learners.KNN), folder / "lab_knn.py")
    (folder / "lab_offers.py").write_text(OFFERS)
    (info := folder / "lab-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: lab\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[rase_plugins]\nlab = lab_offers:installed\n")

    def run(program):
        command = [sys.executable, "-c", START + program]  # which imports from its folder
        return json.loads(subprocess.check_output(command, cwd=folder))

    saved, (loaded, asked) = run(SAVE), run(LOAD)
    shutil.rmtree(info)
    return saved, loaded, asked, run(LOAD_UNINSTALLED)


@pytest.mark.parametrize("case", CASES)
def test_a_loaded_model_predicts_unregistered_and_resumes_once_registered(case, outputs):
    saved, loaded, *_ = outputs
    assert loaded[case] == saved[case]


def test_only_code_that_the_file_holds_needs_trust(outputs):
    _, _, asked, _ = outputs
    for way in ("name", "register", "installed"):
        assert asked[f"plain {way}"] == ["lab_plugins.Centroids"]
        assert not any(asked[f"{kind} {way}"] for kind in KINDS[1:])
    assert asked["criterion object"] == ["lab_plugins.smallest"]


def test_a_copy_of_the_bundled_knn_is_imported_only_if_trusted_and_is_checked(outputs):
    saved, _, _, uninstalled = outputs
    assert "trusted=['lab_knn.KNNModels']" in uninstalled["refusal"]
    assert uninstalled["probabilities"] == saved["storable name"][0]
    assert "KNNModels.n_neighbors" in uninstalled["damage"]

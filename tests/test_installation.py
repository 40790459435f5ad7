"""The project and a plugin, installed into temporary folders and run outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[1]
PACKAGES = ["rase_plugins", "rase_core", "rase_builtins"]
PRELUDE = """
import json, sys
import rase_plugins as rase

def fit(learner, **params):
    X, y, _ = rase.datasets.make_sparse_lda(300, n_features=10, random_state=0)
    model = rase.RaSEClassifier.as_published(
        learner, n_estimators=5, n_candidates=5, random_state=0, tracking=False, **params
    )
    report["accuracy"] = model.fit(X[:100], y[:100]).score(X[100:], y[100:])
    return model

report = {}
"""
EPILOGUE = """
report["files"] = {name: getattr(module, "__file__", None) for name, module in sys.modules.items()}
print(json.dumps(report))
"""


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def install(requirement, target):
    offline = ["--offline", "--no-index", "--no-deps", "--no-build-isolation", "--no-cache"]
    uv = [sys.executable, "-m", "uv", "pip", "install", "--python", sys.executable]
    run(*uv, *offline, "--target", target, requirement)
    return target


def use(code, *folders, home):
    """Run code in a fresh process that sees the folders and the dependencies, but no checkout."""
    path = [*map(str, folders), sysconfig.get_path("purelib"), sysconfig.get_path("platlib")]
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("NUMBA_", "XDG_", "PYTHON", "RASE_"))
    }
    environment |= {"HOME": str(home), "PYTHONPATH": os.pathsep.join(path)}
    # Without site, the .pth file of the editable installation is never read.
    command = sys.executable, "-S", "-c", PRELUDE + code + EPILOGUE
    report = json.loads(run(*command, cwd=folders[0].parent, env=environment))
    for package in PACKAGES:
        assert Path(report["files"][package]).is_relative_to(folders[0])
    assert report["accuracy"] > 0.7
    return report


def sources(folder):
    """Return the files of the three packages, wherever below the folder they are."""
    return {
        path.relative_to(root.parent)
        for package in PACKAGES
        for root in [*folder.glob(package), *folder.glob(f"*/{package}")]
        for path in root.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A copy of what the build reads, so that uncommitted changes are tested too."""
    copy = tmp_path_factory.mktemp("project")
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(CHECKOUT / name, copy)
    for name in ("rase_plugins", "core", "plugins"):
        shutil.copytree(CHECKOUT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    return copy


@pytest.fixture(scope="module")
def wheel(project, tmp_path_factory):
    """The wheel, built by way of the source distribution."""
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, project)
    return next(folder.glob("*.whl"))


@pytest.fixture
def site(wheel, tmp_path):
    return install(wheel, tmp_path / "site")


def test_the_wheel_holds_the_three_packages_and_nothing_else(project, site):
    assert sources(site) == sources(project)
    folders = {path.name for path in site.iterdir() if path.is_dir() and not path.suffix}
    assert folders == set(PACKAGES)


COUNTS_COMPILATIONS = """
from numba.core.event import install_recorder

with install_recorder("numba:compile") as recorder:
    fit(["lda", "knn"])
report["compiled"] = [event.data["dispatcher"].__name__ for _, event in recorder.buffer]
"""


def test_the_wheel_runs_lightly_and_a_second_process_compiles_nothing(site, tmp_path):
    first, second = (use(COUNTS_COMPILATIONS, site, home=tmp_path) for _ in range(2))
    assert first["compiled"]
    assert second["compiled"] == []
    assert second["accuracy"] == first["accuracy"]
    assert not {"mlflow", "xgboost", "matplotlib"} & set(second["files"])


def test_it_runs_when_installed_from_a_git_url(project, tmp_path):
    repository = shutil.copytree(project, tmp_path / "repository")
    identity = ["-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], [*identity, "commit", "-m", "Add the project"]):
        run("git", "-C", repository, *command)
    site = install(f"git+{repository.as_uri()}", tmp_path / "site")
    assert sources(site) == sources(project)
    # The gamma learner has no kernel, so only the small one that draws subspaces is compiled.
    use("fit('gamma')", site, home=tmp_path)


def test_it_runs_with_nowhere_to_write(site, tmp_path):
    # Root ignores file modes, but nobody can make a folder where a file stands.
    for folder in {path.parent for path in site.rglob("*.py")}:
        (folder / "__pycache__").touch()
    home = tmp_path / "home"
    home.touch()
    before = set(tmp_path.rglob("*"))
    code = """
fit("gamma")
from rase_builtins.sampling.draw_kernel import draw
report["kernel"] = [len(draw.signatures), draw.stats.cache_path]
"""
    assert use(code, site, home=home)["kernel"] == [1, None]
    assert set(tmp_path.rglob("*")) == before


def test_the_example_plugin_works_once_installed(site, tmp_path):
    plugin = install(CHECKOUT / "examples" / "plugin_package", tmp_path / "plugin")
    code = """
model = fit("ridge", distribution="windows", criterion="training", n_iter=1)
report["plugins"] = model.record_.plugins
report["subspaces"] = [subspace.tolist() for subspace in model.subspaces_]
rase.testing.check_learner("ridge")
rase.testing.check_distribution("windows")
"""
    report = use(code, site, plugin, home=tmp_path)
    assert report["plugins"]["learner ridge"] == "rase-spectra 1.0"
    assert report["plugins"]["distribution windows"] == "rase-spectra 1.0"
    assert all(s == list(range(s[0], s[-1] + 1)) for s in report["subspaces"])
    assert Path(report["files"]["rase_spectra"]).parent == plugin
    assert "pytest" not in report["files"]
    assert "Requires-Dist" not in next(plugin.glob("*.dist-info/METADATA")).read_text()

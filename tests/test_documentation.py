"""Every example runs as a script, and so does the Python of each docs page, with tracking on."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import rase_plugins as rase
from rase_builtins.mlflow import embedded_store

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def code_of(page):
    return "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text(), re.M | re.S))


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    path = tmp_path_factory.mktemp("template") / "mlflow.db"
    embedded_store.create_if_missing(path)
    return path


@pytest.fixture
def project(empty_store, tmp_path):
    """A folder that has a store, since making one takes longer than most examples."""
    shutil.copy(empty_store, tmp_path)
    return tmp_path


def run(folder, *arguments):
    environment = os.environ | {"RASE_TRACKING": "true", "MPLBACKEND": "Agg"}
    done = subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    "page", [page for page in PAGES if code_of(page)], ids=lambda page: page.name
)
def test_page(page, project):
    # As in a notebook: from a file, Dask's workers would each run the whole page again.
    run(project, "-c", code_of(page))


@pytest.mark.parametrize(
    "script",
    sorted(set(ROOT.glob("examples/*.py")) - {ROOT / "examples/quickstart.py"}),
    ids=lambda path: path.name,
)
def test_example(script, project):
    assert run(project, script).strip()


def test_quickstart(tmp_path):
    printed = run(tmp_path, ROOT / "examples/quickstart.py")
    ours, forest = map(float, re.findall(r"Test error .* ([\d.]+)%", printed))
    assert ours < 15 < 35 < forest
    assert all(part in printed for part in ("gene 0 ", "gene 1 ", "mlflow ui"))
    assert (tmp_path / "mlflow.db").exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_names_everything_public():
    modules = rase, rase.learners, rase.criteria, rase.sampling, rase.plotting, rase.testing
    modules += (rase.tasks,)
    reference = (ROOT / "docs/api.md").read_text()
    names = [name for module in modules for name in module.__all__]
    assert [name for name in names if not re.search(rf"`(rase\.)?{name}\b", reference)] == []

"""The site builds, which runs every example and the Python of every page with tracking on."""

import re
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import pytest
from bs4 import BeautifulSoup
from sphinx.util.inventory import InventoryFile

import rase_plugins as rase

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SUBMODULES = [one for name in rase.__all__ if isinstance(one := getattr(rase, name), ModuleType)]


def public_names(*modules):
    return {f"{module.__name__}.{name}" for module in modules for name in module.__all__}


def select(file, selector):
    return BeautifulSoup(file.read_text(), "html.parser").select(selector)


def printed_by(example, html):
    blocks = select(html / f"gallery/{example}.html", ".sphx-glr-script-out")
    return "".join(block.text for block in blocks).strip()


def test_the_site(tmp_path):
    # This is one test because each of pytest's workers would build a fixture for itself.
    settings = f"BIN={Path(sys.executable).parent}", f"BUILD={tmp_path}"
    done = subprocess.run(
        ["make", "--assume-old=install", "docs", *settings],
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    html = tmp_path / "html"

    check_every_public_name_has_an_entry(html)
    check_every_example_and_page_shows_its_results(html)
    check_nothing_is_loaded_from_the_network(html)
    check_the_quickstart(printed_by("quickstart", html))
    assert (tmp_path / "source/examples/mlflow.db").exists()


def check_every_public_name_has_an_entry(html):
    inventory = InventoryFile.loads((html / "objects.inv").read_bytes(), uri="")
    entries = {name for names in inventory.data.values() for name in names}
    assert public_names(rase, *SUBMODULES) - entries == set()


def check_every_example_and_page_shows_its_results(html):
    for script in ROOT.glob("examples/*.py"):
        assert printed_by(script.stem, html), script
        if "plt." in script.read_text():
            assert select(html / f"gallery/{script.stem}.html", "article img"), script
    for page in PAGES:
        built = html / ("index.html" if page.name == "README.md" else f"docs/{page.stem}.html")
        code = "".join(re.findall(r"^```python\n(.*?)^```", page.read_text(), re.M | re.S))
        if "print(" in code:
            assert select(built, ".output"), page
        if "Display.from_" in code:
            assert select(built, "article img[alt^='The figure']"), page


def check_nothing_is_loaded_from_the_network(html):
    for file in html.rglob("*.html"):
        assert select(file, "[src*='//'], link[href*='//']") == [], file


def check_the_quickstart(printed):
    ours, forest = map(float, re.findall(r"Test error .* ([\d.]+)%", printed))
    assert ours < 15 < 35 < forest
    assert all(part in printed for part in ("gene 0 ", "gene 1 ", "mlflow ui"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_in_the_plain_files(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_overview_names_everything_public():
    # The data sets and the designs have pages of their own.
    modules = set(SUBMODULES) - {rase.datasets, rase.designs}
    overview = (ROOT / "docs/api.md").read_text()
    names = [name for module in (rase, *modules) for name in module.__all__]
    assert [name for name in names if not re.search(rf"`(rase\.)?{name}\b", overview)] == []

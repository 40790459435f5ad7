"""A Sphinx extension that runs each page's Python, and shows what it prints and draws.

The pages are plain Markdown. Their code shares one process with the gallery, because starting
Python and MLflow afresh takes longer than most pages do.
"""

import io
import os
import re
import sys
import traceback
from contextlib import chdir, contextmanager, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from unittest.mock import patch

import matplotlib.pyplot as plt
from docutils import nodes
from sphinx.util.logging import getLogger

import rase_plugins as rase
from rase_plugins._plugins import registration

FIRST_EXAMPLES = "quickstart", "screening", "regression", "rounds", "plots", "tracking", "study"
FIRST_EXAMPLES += "term_selection", "experiment_design", "dask_cluster"


def from_use_to_extension(file):
    """Sort the gallery."""
    name = Path(file).stem
    return FIRST_EXAMPLES.index(name) if name in FIRST_EXAMPLES else len(FIRST_EXAMPLES), name


def forget_plugins(*_):
    """Keep a page or an example from relying on a name that an earlier one registered."""
    registration._runtime.clear()


def link_to_generated_pages(app, docname, source):
    """Point links at the gallery and the reference, which exist only on the site."""
    source[0] = re.sub(r"\]\((?:\.\./)?examples/(\w+)\.py\)", r"](/gallery/\1.rst)", source[0])
    source[0] = source[0].replace("](../README.md", "](/index.md")
    if docname == "docs/api":
        source[0] = re.sub(r"`(\w+)`", link_if_public, source[0])
        source[0] = re.sub(r"`rase(\.\w+)`", r"{py:mod}`rase\1 <rase_plugins\1>`", source[0])


def link_if_public(match):
    """Return a reference to a public name, or else the text as it is."""
    members = [getattr(rase, name) for name in rase.__all__]
    for module in rase, *(one for one in members if isinstance(one, ModuleType)):
        if match[1] in module.__all__:
            return f"{{py:obj}}`~{module.__name__}.{match[1]}`"
    return match[0]


def skip_protocol_methods(app, what, name, *_):
    """Show only the parameters of a bundled class, since its base class describes its methods."""
    page = app.env.docname.removeprefix("reference/")
    if page in ("learners", "criteria", "tasks", "datasets"):
        return name not in getattr(rase, page).__all__
    return None


@contextmanager
def fresh_script(store):
    """Give the namespace of a new `__main__`, in an empty folder."""
    forget_plugins()
    sphinx, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    with (
        TemporaryDirectory() as folder,
        chdir(folder),
        patch.dict(os.environ, MLFLOW_TRACKING_URI=f"sqlite:///{store}"),
    ):
        try:
            yield vars(sys.modules["__main__"])
        finally:
            sys.modules["__main__"] = sphinx


def run_page(app, doctree):
    """Run a Markdown page's Python blocks in turn, and put their results after them."""
    page = app.env.docname
    if app.env.doc2path(page).suffix != ".md":
        return
    blocks = [one for one in doctree.findall(nodes.literal_block) if one["language"] == "python"]
    with fresh_script(app.srcdir / "pages.db") as namespace:
        for block in blocks:
            try:
                with redirect_stdout(io.StringIO()) as printed:
                    exec(compile("\n" * block.line + block.astext(), page, "exec"), namespace)
            except Exception:
                getLogger(__name__).warning(traceback.format_exc(), location=block)
                return
            results = []
            if text := printed.getvalue().rstrip():
                results.append(nodes.literal_block(text, text, language="none", classes=["output"]))
            for number in plt.get_fignums():
                file = f"{page}-{block.line}-{number}.png"
                plt.figure(number).savefig(app.srcdir / file, bbox_inches="tight")
                results.append(nodes.image(uri=f"/{file}", alt="The figure that this code draws"))
            plt.close("all")
            after = block.parent.index(block) + 1
            block.parent[after:after] = results


def setup(app):
    """Connect to Sphinx. The figures must exist before it collects images, at priority 500."""
    app.connect("source-read", link_to_generated_pages)
    app.connect("autodoc-skip-member", skip_protocol_methods)
    app.connect("doctree-read", run_page, priority=400)

"""Sphinx's settings. `make docs` builds from a copy of the pages, since their code writes files."""

import logging
import os
import sys
from pathlib import Path

import pandas as pd

sys.path.append(str(Path(__file__).parent))
# The theme's colour schemes would otherwise turn on every library's INFO messages.
logging.disable(logging.INFO)
os.environ.update(MLFLOW_LOGGING_LEVEL="ERROR", MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR="false")
pd.set_option("display.width", 100, "display.max_columns", None)

project = html_title = "rase-plugins"
extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx_gallery.gen_gallery",
    "pages",
]
include_patterns = ["*.md", "docs/*.md", "reference/*.rst", "gallery/*.rst"]
myst_heading_anchors = 4
smartquotes = False

default_role = "py:obj"
autodoc_typehints = "none"
autodoc_member_order = "bysource"
autodoc_default_options = {
    "members": True,
    "exclude-members": "set_fit_request, set_predict_request, set_score_request",
}
numpydoc_show_class_members = False
toc_object_entries_show_parents = "hide"

sphinx_gallery_conf = {
    "examples_dirs": "examples",
    "gallery_dirs": "gallery",
    "filename_pattern": r"\.py$",
    "within_subsection_order": "pages.from_use_to_extension",
    "reset_modules": ("matplotlib", "pages.forget_plugins"),
    "capture_repr": (),
    "download_all_examples": False,
    "notebook_extensions": set(),
    "write_computation_times": False,
    "min_reported_time": float("inf"),
    "show_signature": False,
}

html_theme = "furo"
html_static_path = ["style.css"]
html_css_files = ["style.css"]
html_show_copyright = False
html_copy_source = False

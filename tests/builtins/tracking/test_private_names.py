"""MLflow may drop any name that it does not document."""

import ast
import pickle
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from pathlib import Path
from types import ModuleType

import mlflow
import pytest
from sklearn.base import clone
from tracking_support import X, small, y

DOCUMENTED = {"entities", "exceptions", "models", "sklearn", "types", "__version__"}


def names_from_mlflow(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.Attribute):
            yield ast.unparse(node)


def test_one_module_holds_them_all():
    users = {
        path.name
        for package in ("rase_plugins", "rase_builtins")
        for path in Path(files(package)).rglob("*.py")
        for name in names_from_mlflow(path)
        if (match := re.match(r"mlflow\.(\w+)(.*\._)?", name))
        and (match[1] not in DOCUMENTED or match[2])
    }
    assert users == {"internals.py"}


@pytest.mark.parametrize("whole", [False, True])
def test_an_untracked_fit_needs_none_of_them(whole, monkeypatch):
    expected = small(tracking=False).fit(X, y).eta_
    monkeypatch.delattr("mlflow.tracking.fluent._active_run_stack")
    monkeypatch.delattr("mlflow.utils.autologging_utils._AUTOLOGGING_GLOBALLY_DISABLED")
    if whole:  # as while another thread imports it
        monkeypatch.setitem(sys.modules, "mlflow", ModuleType("mlflow"))
    with ThreadPoolExecutor(1) as pool:
        model = pool.submit(clone, small(tracking=False)).result()
    assert (pickle.loads(pickle.dumps(model)).fit(X, y).eta_ == expected).all()


def test_a_tracked_fit_warns_when_one_is_gone(store, monkeypatch):
    monkeypatch.delattr(mlflow.tracking.context.registry, "resolve_tags")
    with pytest.warns(UserWarning, match="MLflow logging.*resolve_tags"):
        assert small().fit(X, y).run_id_ is None

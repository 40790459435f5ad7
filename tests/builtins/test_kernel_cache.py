"""A tiny package of kernels, upgraded and damaged between one import and the next."""

import importlib
import os
import subprocess
import sys

import numba
import pytest

from rase_builtins.kernels.cache_key import code_digest

SOURCES = {
    "__init__": "",
    "constants": "import numpy as np\nOFFSET = 100\nTABLE = np.zeros(5000, int)\n",
    "arguments": "from collections import namedtuple\nPair = namedtuple('Pair', 'low high')\n",
    "reporting": "TITLE = 'first'\n",
    "inner": """
from rase_builtins.kernels.jit import subroutine

@subroutine
def double(x):
    return 2 * x
""",
    "middle": """
from rase_builtins.kernels.jit import subroutine
from tiny import inner
from tiny.constants import OFFSET, TABLE

@subroutine
def shifted(x):
    return inner.double(x) + OFFSET + TABLE[2500]
""",
    "outer": """
from rase_builtins.kernels.jit import kernel, subroutine
from tiny import reporting
from tiny.middle import shifted

@kernel
def run(pair):
    return defined_later(pair.low)

@subroutine
def defined_later(x):
    return shifted(x)
""",
}


class Package:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        for name, source in SOURCES.items():
            (folder / f"{name}.py").write_text(source)

    def edit(self, name, old, new):
        path = self.folder / f"{name}.py"
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def forget(self):
        for name in [name for name in sys.modules if name.partition(".")[0] == "tiny"]:
            del sys.modules[name]

    def load(self):
        self.forget()
        importlib.invalidate_caches()
        return importlib.import_module("tiny.outer").run

    def call(self, run=None, low=1):
        """Return the kernel's result, and whether it was compiled or loaded."""
        run = run or self.load()
        result = run(importlib.import_module("tiny.arguments").Pair(low, 7 * low))
        return result, "compiled" if run.stats.cache_misses else "loaded"

    def cached(self, pattern="*.nb[ic]"):
        files = sorted(self.folder.rglob(pattern))
        assert files
        return files


@pytest.fixture
def package(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    package = Package(tmp_path / "tiny")
    yield package
    package.forget()


def test_a_new_process_runs_an_upgraded_subroutine(package):
    def in_a_new_process():
        code = (
            "from tiny.outer import run; from tiny.arguments import Pair;"
            "print(run(Pair(1, 7)), len(run.stats.cache_misses))"
        )
        command = sys.executable, "-B", "-c", code
        return subprocess.check_output(command, cwd=package.folder.parent, text=True).split()

    assert package.call() == (102, "compiled")
    assert in_a_new_process() == ["102", "0"]
    package.edit("inner", "2 * x", "3 * x")
    assert in_a_new_process() == ["103", "1"]


@pytest.mark.parametrize(
    ("name", "old", "new", "expected"),
    [
        ("inner", "2 * x", "3 * x", 103),
        ("constants", "100", "200", 202),
        ("constants", "int)", "int); TABLE[2500] = 5", 107),
        ("arguments", "low high", "high low", 114),
        ("outer", "shifted(x)", "-shifted(x)", -102),
    ],
)
def test_whatever_a_kernel_depends_on_renews_it(package, name, old, new, expected):
    assert package.call() == (102, "compiled")
    package.edit(name, old, new)
    assert package.call() == (expected, "compiled")
    assert package.call() == (expected, "loaded")


def test_other_files_and_new_timestamps_compile_nothing(package):
    package.call()
    package.edit("reporting", "first", "second")
    for path in package.folder.glob("*.py"):
        os.utime(path, (0, 0))
    assert package.call() == (102, "loaded")


def test_a_process_that_outlives_an_upgrade_leaves_no_old_code_behind(package):
    old = package.load()
    package.edit("inner", "2 * x", "3 * x")
    assert package.call(old) == (102, "compiled")
    assert package.call() == (103, "compiled")


def test_new_versions_replace_old_ones(package):
    package.call()
    files = package.cached()
    package.edit("outer", "@kernel", "\n\n@kernel")
    assert package.call() == (102, "compiled")
    assert package.cached() == files


def test_the_vector_operators_are_part_of_a_bundled_kernel(monkeypatch, tmp_path):
    from rase_builtins.kernels import linalg, simd

    before = code_digest(linalg.factorize)
    (tmp_path / "simd.py").write_text("# another release")
    monkeypatch.setattr(simd, "__file__", str(tmp_path / "simd.py"))
    assert code_digest(linalg.factorize) != before


DAMAGE = {
    "empty": lambda data: b"",
    "truncated": lambda data: data[: len(data) // 2],
    "garbage": lambda data: bytes(range(255, 0, -1)),
    "zeroed inside": lambda data: data[: len(data) // 2] + bytes(16) + data[len(data) // 2 + 16 :],
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_a_damaged_file_costs_one_compilation(package, pattern, damage):
    package.call()
    for path in package.cached(pattern):
        path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert package.call() == (102, "compiled")
    assert package.call() == (102, "loaded")


def test_an_index_that_points_at_other_code_is_not_believed(package):
    package.call(low=1)
    package.call(low=0.25)
    for_integers, for_floats = package.cached("*.nbc")
    for_floats.write_bytes(for_integers.read_bytes())
    assert package.call(low=0.25) == (100.5, "compiled")


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_a_file_that_cannot_be_replaced_costs_a_compilation(package, pattern):
    package.call()
    # Root ignores file modes, but nobody can write a file where a folder stands.
    for path in package.cached(pattern):
        path.unlink()
        path.mkdir()
    assert package.call() == (102, "compiled")


def test_a_folder_lost_after_the_import_costs_a_compilation(package):
    run = package.load()
    (package.folder / "__pycache__").rmdir()
    (package.folder / "__pycache__").touch()
    assert package.call(run) == (102, "compiled")

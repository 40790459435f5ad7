"""The kernels' own tests again: compiled for another processor, and with bounds checks on."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from llvmlite.binding import get_host_cpu_features

HASWELL = ("avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "popcnt", "sse4.2")
POSTERIOR = "test_posterior.py"
CHECKED = {"NUMBA_BOUNDSCHECK": "1"}
PAST_THE_END = """
import numba, numpy as np, pytest
from rase_builtins.kernels.networks import load_run, store_run
from rase_builtins.kernels.simd import SINGLES, item, load, store

for reach in (
    lambda a, i: item(a, (i, 0)),
    lambda a, i: item(a, (3 - i, 0)),
    lambda a, i: store(a, (i,), 1.0),
    lambda a, i: store(a, (0,), load(a, (0, i - 3))),
    lambda a, i: store_run(a, 0, load_run(a, i - 1, 2)),
):
    reach, array = numba.njit(reach), np.zeros((4, SINGLES), np.float32)
    reach(array, 3)
    with pytest.raises(IndexError):
        reach(array, 4)
"""


def python(variables, *arguments):
    done = subprocess.run(
        [sys.executable, *arguments], env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def run_kernel_tests(variables, *more):
    here = Path(__file__).parent
    paths = here / "test_kernels.py", here / "test_log_linear.py", here.parent / "api" / POSTERIOR
    options = "-qx", "-pno:cacheprovider", "--hypothesis-profile=few", "-k", "not contract"
    python(variables, "-m", "pytest", *options, *paths, *more)


def test_kernels_for_a_processor_with_avx2_only():
    if not all(map(get_host_cpu_features().get, HASWELL)):
        pytest.skip("This processor cannot run Haswell's code.")
    features = ",".join(f"+{name}" for name in HASWELL)
    run_kernel_tests({"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": features})


def test_kernels_stay_within_their_arrays():
    run_kernel_tests(CHECKED, Path(__file__).with_name("test_tree_left_out.py"))


def test_bounds_checks_see_vector_reads_and_writes():
    python(CHECKED, "-c", PAST_THE_END)

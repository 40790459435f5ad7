import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import rase_plugins as rase

# One process serves every case, as a notebook's kernel would: imports take longer than the tests.
CHILD = """
import signal, sys
import numpy as np
from sklearn.linear_model import LogisticRegression
import rase_plugins as rase

class Announce:
    @rase.hookimpl
    def rase_progress(self, run):
        if run.notes.setdefault("is_first", True):
            run.notes["is_first"] = False
            print("searching", flush=True)

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background shell ignores it
X = np.random.default_rng(0).normal(size=(200, 50))
for line in sys.stdin:
    name, n_jobs = line.split()
    learner, n_candidates = ("knn", 500) if name == "kernel" else (LogisticRegression(), 5)
    model = rase.RaSEClassifier(
        learner, n_estimators=50_000, n_candidates=n_candidates, n_iter=0, max_samples=None,
        n_jobs=int(n_jobs), plugins=[Announce()],
    )
    try:
        model.fit(X, X[:, 0] > 0)
    except KeyboardInterrupt:
        print("half fitted" if hasattr(model, "record_") else "stopped", flush=True)
"""


@pytest.fixture(scope="module")
def child():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", CHILD], **pipes, start_new_session=True) as child:
        yield child
        child.stdin.close()
        try:
            child.wait(20)
        except subprocess.TimeoutExpired:
            os.killpg(child.pid, signal.SIGKILL)
    assert child.returncode == 0


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("learner", ["kernel", "scikit-learn"])
def test_ctrl_c_stops_a_long_fit(child, learner, n_jobs):
    print(learner, n_jobs, file=child.stdin, flush=True)
    assert child.stdout.readline() == "searching\n"
    time.sleep(0.3)
    sent = time.monotonic()
    child.send_signal(signal.SIGINT)
    assert child.stdout.readline() == "stopped\n"
    assert time.monotonic() - sent < 2.5


def test_threads_stop_when_the_interrupt_lands_in_an_observer():
    scored = []

    def slow(candidates):
        time.sleep(0.005)
        scored.append(1)
        return candidates.sizes

    class Interrupt:
        @rase.hookimpl
        def rase_progress(self):
            raise KeyboardInterrupt

    X = np.random.default_rng(0).normal(size=(40, 5))
    model = rase.RaSEClassifier("lda", criterion=slow, n_estimators=5000, n_candidates=2, n_iter=0)
    with pytest.raises(KeyboardInterrupt) as kept_as_by_a_notebook:
        model.set_params(n_jobs=2, plugins=[Interrupt()]).fit(X, X[:, 0] > 0)
    before = len(scored)
    time.sleep(0.3)
    assert kept_as_by_a_notebook.traceback
    assert len(scored) - before <= 2

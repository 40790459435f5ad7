"""Ctrl-C waits for no worker, and no further contest starts."""

import os
import signal
import threading
from contextlib import suppress

import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB

import rase_plugins as rase

X = np.random.default_rng(0).normal(size=(40, 5))
y = X[:, 0] > 0
FOR_EVER = 120  # seconds for which a worker is held, if the fit wrongly waits for it
LONG = {"n_estimators": 5000, "n_iter": 0, "max_samples": None, "oob_score": False}


@pytest.fixture(autouse=True)
def ctrl_c_raises():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    yield
    signal.signal(signal.SIGINT, before)


class Gate:
    """Holds the two threads of a fit, and counts their visits."""

    def __init__(self, when_both_are_held):
        self._is_open, self._visitors = threading.Event(), []
        self._both = threading.Barrier(2, when_both_are_held, FOR_EVER)

    def hold(self):
        self._visitors.append(threading.current_thread())
        if not self._is_open.is_set():
            self._both.wait()
        self._is_open.wait(FOR_EVER)
        self._is_open.set()

    def visits_once_opened(self):
        assert not self._is_open.is_set(), "the fit waited for its workers"
        self._is_open.set()
        for thread in self._visitors:
            thread.join(FOR_EVER)
        return len(self._visitors)


def assert_is_interrupted(model):
    with pytest.raises(KeyboardInterrupt) as kept_as_by_a_notebook:
        model.fit(X, y)
    assert not hasattr(model, "record_")
    return kept_as_by_a_notebook


@pytest.mark.parametrize(("learner", "n_candidates"), [("lda", 100_000), (GaussianNB(), 5)])
def test_one_job_stops_after_a_call_of_bounded_size(learner, n_candidates):
    sizes = []

    def pressing(candidates):
        sizes.append(len(candidates.sizes))
        signal.raise_signal(signal.SIGINT)
        return candidates.sizes

    model = rase.RaSEClassifier(learner, criterion=pressing, n_candidates=n_candidates, **LONG)
    assert_is_interrupted(model)
    assert len(sizes) == 1
    assert sizes[0] <= 10_000


def test_threads_are_not_waited_for_and_start_no_more():
    gate = Gate(when_both_are_held=lambda: os.kill(os.getpid(), signal.SIGINT))

    def held(candidates):
        gate.hold()
        return candidates.sizes

    model = rase.RaSEClassifier("knn", criterion=held, n_candidates=2, n_jobs=2, **LONG)
    assert_is_interrupted(model)
    assert gate.visits_once_opened() == 2


def test_worker_processes_are_stopped(tmp_path):
    driver = os.getpid()

    def held(candidates):
        with suppress(FileExistsError), open(tmp_path / "worker", "x") as note:
            print(os.getpid(), file=note, flush=True)
            os.kill(driver, signal.SIGINT)
        threading.Event().wait(FOR_EVER)
        (tmp_path / "waited").touch()
        raise TimeoutError

    assert_is_interrupted(rase.RaSEClassifier(GaussianNB(), criterion=held, n_jobs=2, **LONG))
    assert not (tmp_path / "waited").exists()
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "worker").read_text()), 0)


def test_threads_stop_when_the_interrupt_lands_in_an_observer():
    both_are_held = threading.Event()
    gate = Gate(both_are_held.set)

    def held_after_the_first_block(rng, count, context):
        if any(rng.bit_generator.seed_seq.spawn_key):
            gate.hold()
        return np.zeros((count, 1), int)

    class Interrupt:
        @rase.hookimpl
        def rase_progress(self):
            both_are_held.wait(FOR_EVER)
            raise KeyboardInterrupt

    model = rase.RaSEClassifier("lda", distribution=held_after_the_first_block, **LONG)
    raised = assert_is_interrupted(
        model.set_params(n_candidates=2, n_jobs=2, plugins=[Interrupt()])
    )
    assert gate.visits_once_opened() == 2
    assert raised.traceback

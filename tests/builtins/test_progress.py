import io
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import numpy as np
import pytest

import rase_plugins as rase

y = np.arange(60) % 2
X = np.random.default_rng(0).normal(size=(60, 12)) + y[:, None]


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Notebook(io.StringIO):
    __module__ = "ipykernel.iostream"


def shown_on(stream, **params):
    settings = {"n_estimators": 4, "n_candidates": 10, "n_iter": 1, "random_state": 0} | params
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "stderr", stream)
        rase.RaSEClassifier("lda", **settings).fit(X, y)
    return stream.getvalue()


@pytest.fixture
def every_fit_is_long(monkeypatch):
    monkeypatch.setattr("rase_plugins._estimators.observed.LONG_FIT_SECONDS", 0)


@pytest.mark.usefixtures("every_fit_is_long")
@pytest.mark.parametrize("stream", [Terminal, Notebook])
def test_a_long_fit_shows_the_time_left_and_then_clears_the_bar(stream, monkeypatch):
    monkeypatch.setattr("tqdm.std.time", count().__next__)  # a second passes at each look
    shown = shown_on(stream(), n_iter=0)
    assert re.search(r"RaSEClassifier: .* \d+/\d+ \[\d\d:\d\d<\d\d:\d\d", shown)
    assert shown.rstrip("\r").rsplit("\r", 1)[1].isspace()


def test_a_short_fit_shows_nothing(monkeypatch):
    monkeypatch.setattr("rase_plugins._estimators.observed.LONG_FIT_SECONDS", 3600)
    assert shown_on(Terminal()) == ""


@pytest.mark.usefixtures("every_fit_is_long")
def test_logs_side_threads_and_quiet_fits_get_no_bar():
    assert shown_on(io.StringIO()) == ""
    assert shown_on(Terminal(), verbose=False) == ""
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(shown_on, Terminal()).result() == ""


@pytest.mark.parametrize("n_iter", [1, "auto"])
def test_verbose_always_shows_the_bar_and_it_ends_full(n_iter):
    last = shown_on(io.StringIO(), verbose=True, n_iter=n_iter).rsplit("\r", 1)[1]
    assert re.fullmatch(r"RaSEClassifier: 100%.* (\d+)/\1 .*_error=.*\n", last)


def test_an_interrupted_fit_closes_the_bar_where_it_stood():
    class Interrupt:
        @rase.hookimpl
        def rase_round_end(self):
            raise KeyboardInterrupt

    stream = io.StringIO()
    with pytest.raises(KeyboardInterrupt):
        shown_on(stream, verbose=True, plugins=[Interrupt()])
    assert re.search(r" 50%.*\n$", stream.getvalue())


def test_another_value_of_verbose_is_refused():
    with pytest.raises(ValueError, match="verbose"):
        shown_on(io.StringIO(), verbose="yes")

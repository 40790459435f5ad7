"""Time what the observers add to a fit, with tracking on and off."""

import argparse
import os
import platform
from contextlib import chdir
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np

import rase_plugins as rase


class Recording:
    """A plugin that keeps a fit's events."""

    def __init__(self):
        self.events = []

    @rase.hookimpl
    def rase_progress(self, done, total):
        self.events.append(("progress", done, total))

    @rase.hookimpl
    def rase_round_end(self, result):
        self.events.append(("round_end", result))


def build(**params):
    # B2 is small because the cost of tracking does not depend on it, and the timing noise does.
    return rase.RaSEClassifier("lda", n_candidates=10, n_iter=2, random_state=0, **params)


def table(n_features):
    y = np.arange(200) % 2
    X = np.random.default_rng(0).normal(size=(200, n_features))
    X[:, :5] += y[:, None]
    return X, y


def fit_seconds(X, y, tracking):
    model = build(tracking=tracking)
    started = perf_counter()
    model.fit(X, y)
    seconds = perf_counter() - started
    if tracking and model.run_id_ is None:
        raise SystemExit("The fit was not tracked.")
    return seconds


def added_seconds(X, y, repeats):
    return median(fit_seconds(X, y, True) - fit_seconds(X, y, False) for _ in range(repeats))


def untracked_seconds(X, y):
    """Replay a fit's events without its search, which would drown their cost."""
    recording = Recording()
    model = build(tracking=False, plugins=[recording]).fit(X, y).set_params(plugins=None)
    record, times = model.record_, []
    for _ in range(200):
        started = perf_counter()
        with model._reporting() as reporter:
            reporter.start(record.params, record.seed, record.plugins, X.shape, record.digest)
            for name, *arguments in recording.events:
                getattr(reporter, name)(*arguments)
        times.append(perf_counter() - started)
    return median(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=30)
    repeats = parser.parse_args().repeats
    for name in "RASE_TRACKING", "MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_ID":
        os.environ.pop(name, None)
    print(f"{platform.platform()}; LDA, 200 rows, 3 rounds; time added to a fit")
    X, y = table(200)
    with TemporaryDirectory() as folder, chdir(folder):
        seconds = {
            "untracked": untracked_seconds(X, y),
            "first tracked fit, in an empty folder": added_seconds(X, y, 1),
            "tracked, 200 features": added_seconds(X, y, repeats),
            "tracked, 200,000 features": added_seconds(*table(200_000), max(repeats // 6, 1)),
        }
    for case, value in seconds.items():
        print(f"{case:40}{1000 * value:10.2f} ms")


if __name__ == "__main__":
    main()

"""Time every other path: pairs of learner and criterion, prediction, growth and start-up."""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
import problems
from scipy import sparse
from sklearn.base import clone
from sklearn.svm import SVC

import rase_plugins as rase
from rase_plugins.criteria import CrossValidation
from rase_plugins.datasets import make_sparse_qda

QUIET = {"tracking": False, "verbose": False, "random_state": 0}


def seconds(function, repeats=1):
    """Return the least wall time."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def fit_seconds(estimator, X, y, repeats=1):
    estimator.set_params(**QUIET)
    clone(estimator).set_params(n_estimators=5, n_iter=0).fit(X[:100, :50], y[:100])
    return seconds(lambda: estimator.fit(X, y), repeats)


def pairs(options):
    """Microseconds a candidate, over a whole fit of ten contests."""
    X, y, _ = make_sparse_qda(options.rows, random_state=0)
    rng, n_rows = np.random.default_rng(0), options.rows
    variants = {
        "": (y, {}),
        " K=4": (y + 2 * (X[:, 5] > 0), {}),
        " weights": (y, {"sample_weight": rng.uniform(1, 2, n_rows)}),
        " groups": (y, {"groups": np.arange(n_rows) // 5}),
        " numeric": (X[:, 0] + rng.normal(size=n_rows), {}),
    }
    metrics = ["balanced_error", "brier", "log_loss", "auc"]
    criteria = {
        name: name for name in ["ric", "nric", "bic", "training", "validation", "auc", "cv", "loo"]
    }
    criteria |= {f"cv {metric}": CrossValidation(metric=metric) for metric in metrics}
    table = {}
    for learner in ["lda", "qda", "knn", "logistic", "tree", "gamma", "linear", "additive"]:
        for variant, (target, extras) in variants.items():
            kind = rase.RaSERegressor if variant == " numeric" else rase.RaSEClassifier
            for name, criterion in criteria.items():
                n_contests = 1 if (name, learner) == ("loo", "tree") else 10
                model = kind(
                    learner, criterion=criterion, n_estimators=n_contests, n_candidates=200
                )
                model.set_params(max_features="published", max_samples=None, n_iter=0, n_lineages=1)
                model.set_params(
                    **QUIET, **{"threshold": 0.5} if kind is rase.RaSEClassifier else {}
                )
                try:
                    taken = seconds(
                        lambda: model.fit(X, target, X_val=X, y_val=target, **extras),  # noqa: B023
                        1 + (n_contests > 1),
                    )
                except ValueError:  # a pair that makes no sense
                    continue
                table.setdefault(learner + variant, {})[name] = taken / (n_contests * 200) * 1e6
    print(pd.DataFrame(table).T.to_string(float_format="{:.1f}".format, na_rep=""))


def rounds(_):
    """A later round against the first, and two threads against one."""
    X, y, _ = make_sparse_qda(200, random_state=0)
    for learner in ["lda", "qda", "knn", "logistic", "tree", ("lda", "qda", "knn")]:
        model, repeats = (
            rase.RaSEClassifier.as_published(learner),
            9 if learner in ("lda", "qda") else 1,
        )
        first = fit_seconds(model, X, y, repeats)
        threaded = fit_seconds(model.set_params(n_jobs=2), X, y, repeats)
        later = (fit_seconds(model.set_params(n_jobs=None, n_iter=2), X, y, repeats) - first) / 2
        print(f"{learner}: later rounds {later / first:.2f}x, two threads {first / threaded:.2f}x")


def prediction(_):
    X, y, _ = make_sparse_qda(100_200, random_state=0)
    for model in (rase.RaSEClassifier.as_published("lda"), rase.RaSEClassifier()):
        model.set_params(**QUIET).fit(X[:200], y[:200])
        one = seconds(lambda: model.predict_proba(X[:1]), 20)  # noqa: B023
        many = seconds(lambda: model.predict_proba(X[200:]))  # noqa: B023
        print(f"{model.learner}: one row {one * 1e3:.2f} ms, 100,000 rows {many:.2f} s")


def defaults(_):
    for shape in [(200, 2000), (1000, 500), (10_000, 500)]:
        X, y, _ = problems.SIMULATED["M4"](shape[0], n_features=shape[1], random_state=0)
        model = rase.RaSEClassifier(n_jobs=2)
        print(
            f"{shape}: {fit_seconds(model, X, y):.1f} s on two threads, {model.n_iter_} iterations"
        )


def slow_learners(_):
    X, y, _ = make_sparse_qda(200, random_state=0)
    for learner in ("xgboost", SVC(), ["lda", "qda", SVC()]):
        print(f"{learner}: {fit_seconds(rase.RaSEClassifier(learner, n_jobs=2), X, y):.0f} s")
    subspaces = [np.arange(start, start + 7) for start in range(190)]
    ours = seconds(lambda: rase.score_subspaces(X, y, subspaces, SVC(), "training"), 5)
    own = seconds(lambda: [clone(SVC()).fit(X[:, s], y).predict(X[:, s]) for s in subspaces], 5)
    print(f"the adapter takes {ours / own:.2f}x the estimator's own time")


def _measure(estimator, shape, source):
    rng = np.random.default_rng(0)
    if source == "sparse":
        X = sparse.random_array(shape, density=0.01, format="csr", random_state=rng)
        X.data = np.ceil(rng.lognormal(size=X.nnz))
        y = X[:, :200].sum(axis=1) > X[:, 200:400].sum(axis=1)
    elif source:
        X, y = problems.load("rat", source)
    else:
        X = rng.standard_normal(shape)
        y = X[:, 0] + X[:, 1] + rng.standard_normal(len(X)) > 0
    taken = fit_seconds(estimator, X, y)
    size = 8 * X.shape[0] * X.shape[1] / 1e6
    return X.shape, size, taken, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3


def growth(options):
    """Time and peak memory, each in a fresh process."""
    published = rase.RaSEClassifier.as_published
    cases = [
        ("default", rase.RaSEClassifier(n_iter=2), (200, 20_000), None),
        ("default", rase.RaSEClassifier(n_iter=2), (200, 200_000), None),
        ("default, 1% nonzero", rase.RaSEClassifier(n_iter=2), (20_000, 20_000), "sparse"),
        ("lda", published("lda", 1), (200, 20_000), None),
        ("lda", published("lda", 1), (200, 200_000), None),
        ("knn, 4 candidates", published("knn", n_estimators=2, n_candidates=2), (20_000, 50), None),
        ("lda, B2 = 500", published("lda", n_estimators=5), (200, 200), None),
        (
            "lda, B2 = 5,000,000",
            published("lda", n_estimators=5, n_candidates=5_000_000),
            (200, 200),
            None,
        ),
    ]
    if options.data:
        cases.append(
            ("screening rat", rase.RaSEScreener.as_published(n_iter=1), None, options.data)
        )
    for label, *case in cases:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            shape, size, taken, peak = pool.submit(_measure, *case).result()
        print(f"{label} at {shape} (dense, X is {size:.0f} MB): {taken:.2f} s, peak {peak:.0f} MB")


def start_up(_):
    def timed(setup, statement, **environment):
        code = f"from timeit import timeit; print(timeit({statement!r}, {setup!r}, number=1))"
        return float(
            subprocess.check_output([sys.executable, "-c", code], env=os.environ | environment)
        )

    for statement in ("import rase_plugins", "from rase_plugins import RaSEClassifier"):
        print(
            f"{statement}: {min(timed('import sklearn', statement) for _ in range(3)):.2f} s more"
        )
    setup = "import rase_plugins as r; X, y, _ = r.datasets.make_sparse_qda()"
    fit = "r.RaSEClassifier(n_estimators=10, n_iter=1, tracking=False).fit(X, y).predict(X)"
    with tempfile.TemporaryDirectory() as cache:
        first, second = (timed(setup, fit, NUMBA_CACHE_DIR=cache) for _ in range(2))
    print(
        f"a small default fit: {first:.1f} s on a new install, {second:.1f} s in the next process"
    )


if __name__ == "__main__":
    parts = {
        f.__name__: f
        for f in (pairs, rounds, prediction, defaults, slow_learners, growth, start_up)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--rows", type=int, default=200, help="n for pairs")
    problems.add_data_option(parser)
    options = parser.parse_args()
    parts[options.part](options)

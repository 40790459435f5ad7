"""Survival beside scikit-survival: Harrell's C on real cohorts, screening, and speed."""

import argparse
import re
import time
import warnings

import harness
import numpy as np
import pandas as pd
import problems
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sksurv.ensemble import RandomSurvivalForest
from sksurv.linear_model import CoxnetSurvivalAnalysis, CoxPHSurvivalAnalysis
from sksurv.metrics import concordance_index_censored
from sksurv.util import Surv
from threadpoolctl import threadpool_limits

import rase_plugins as rase

COHORTS = ("dlbcl", "nsbcd", "aml", "vdv")
METHODS = ("default", "Coxnet", "ridge Cox", "forest")


def c_index(y, risks):
    return concordance_index_censored(y["event"], y["time"], risks)[0]


def folds(y, count, seed):
    return StratifiedKFold(count, shuffle=True, random_state=seed).split(y["event"], y["event"])


def coxnet_risks(X, y, new, seed):
    """The elastic net, at the penalty with the best C over three inner folds."""
    X, new = map(StandardScaler().fit(X).transform, (X, new))
    whole = CoxnetSurvivalAnalysis(l1_ratio=0.5, n_alphas=15, alpha_min_ratio=0.1).fit(X, y)
    alphas, scores = whole.alphas_, 0
    for train, test in folds(y, 3, seed):
        inner = CoxnetSurvivalAnalysis(l1_ratio=0.5, alphas=alphas).fit(X[train], y[train])
        scores += np.array([c_index(y[test], inner.predict(X[test], alpha)) for alpha in alphas])
    return whole.predict(new, alphas[1:][scores[1:].argmax()])


def risks(method, X, y, new, seed):
    if method == "Coxnet":
        return coxnet_risks(X, y, new, seed)
    # All the principal components give the same ridge, faster.
    ridge = make_pipeline(StandardScaler(), PCA(), CoxPHSurvivalAnalysis(alpha=2 * X.shape[1]))
    models = {
        "default": rase.RaSESurvival(random_state=seed, **harness.QUIET),
        "ridge Cox": ridge,
        "forest": RandomSurvivalForest(100, random_state=seed),
    }
    return models[method].fit(X, y).predict(new)


def cross_validate(name, method, folder, seed):
    """Return the mean C over five folds, and the seconds of a fit."""
    with np.load(folder / f"{name}.npz") as table:
        X = SimpleImputer().fit_transform(table["X"].astype(float))
        y = Surv.from_arrays(table["event"], table["time"])
    start = time.process_time()
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        scores = [
            c_index(y[test], risks(method, X[train], y[train], X[test], seed))
            for train, test in folds(y, 5, seed)
        ]
    return np.mean(scores), (time.process_time() - start) / 5


def cohorts(options):
    seeds, scores = harness.seeds(5, options, harness.FIRST_SEED), {}
    for name in COHORTS:
        for method in filter(re.compile(options.only).search, METHODS):
            found = harness.replicate(cross_validate, (name, method, options.data), seeds, options)
            scores.setdefault(method, {})[name] = found
    for method, own in scores.items():
        by_repeat = 100 * np.mean([found[:, 0] for found in own.values()], axis=0)
        row = {name: 100 * found[:, 0].mean() for name, found in own.items()}
        row |= {"mean": by_repeat.mean(), "se over repeats": harness.standard_error(by_repeat)}
        yield {"100 C": method, **row, "seconds": np.mean([f[:, 1] for f in own.values()])}


def model_size(strength, seed):
    X, y, signals = rase.datasets.make_hidden_hazard(strength=strength, random_state=seed)
    return rase.RaSEScreener(random_state=seed, **harness.QUIET).fit(X, y).ranking_[signals].max()


def screening(options):
    seeds = harness.seeds(15, options, harness.FIRST_SEED)
    for strength in (5, 2, 1):
        sizes = harness.replicate(model_size, (strength,), seeds, options)
        yield {"strength": strength, "median": np.median(sizes), "largest": sizes.max()}


def speed(options):
    """Microseconds for the BIC of one subspace, through `score_subspaces` and through a loop."""
    rng = np.random.default_rng(0)
    for n_rows in (100, 200, 2000):
        X, y, _ = rase.datasets.make_hidden_hazard(
            n_rows, n_features=200, strength=1, random_state=0
        )
        subspaces = [rng.choice(200, rng.integers(1, 15), replace=False) for _ in range(5000)]
        rase.score_subspaces(X, y, subspaces[:9], "cox")
        start = time.process_time()
        rase.score_subspaces(X, y, subspaces, "cox")
        ours, start = (time.process_time() - start) / 5000, time.process_time()
        for subspace in subspaces[:50]:
            CoxPHSurvivalAnalysis(ties="efron").fit(X[:, subspace], y)
        theirs = (time.process_time() - start) / 50
        yield {"n": n_rows, "ours": 1e6 * ours, "theirs": 1e6 * theirs, "ratio": theirs / ours}


if __name__ == "__main__":
    parts = {part.__name__: part for part in (cohorts, screening, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    problems.add_data_option(parser)
    harness.add_options(parser)
    options = parser.parse_args()
    harness.report(f"Survival: {options.part}", pd.DataFrame(parts[options.part](options)))

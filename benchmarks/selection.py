"""The selector's false discovery rate and power, beside IPSS, Boruta and the F test.

The first two are not dependencies: ``pip install ipss==1.1.13 boruta`` to get their rows.
"""

import argparse
import re
import time
import warnings
from importlib.util import find_spec

import harness
import numpy as np
import pandas as pd
import problems
from scipy.stats import false_discovery_control
from selection_designs import DESIGNS, MAIN, UNSEEN, chained, linear_in, permuted
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.feature_selection import f_classif, f_regression
from threadpoolctl import threadpool_limits

import rase_plugins as rase

LEVELS = (0.05, 0.1, 0.2)
# The module that each needs, and its replicates.
PEERS = {
    "F test": ("sklearn", 50),
    "IPSS": ("ipss", 12),
    "IPSS L1": ("ipss", 50),
    "Boruta": ("boruta", 4),
}


def fitted(X, y, groups, seed, **params):
    if "batch" in getattr(X, "columns", ()):
        are_counts = y.ndim == 1 and y.dtype.kind == "i"
        params |= {"covariates": ["batch"], "task": "counts" if are_counts else "auto"}
    return rase.RaSESelector(random_state=seed, **harness.QUIET, **params).fit(X, y, groups=groups)


def peer_q_values(method, X, y, seed):
    """Boruta has no q-values, so what it confirms counts at every level."""
    are_classes = y.dtype == bool
    if method == "F test":
        return false_discovery_control((f_classif if are_classes else f_regression)(X, y)[1])
    if method == "Boruta":
        from boruta import BorutaPy

        forest = (RandomForestClassifier if are_classes else RandomForestRegressor)(
            max_depth=5, max_features="sqrt"
        )
        return 1.0 - BorutaPy(forest, "auto", random_state=seed).fit(X, y).support_
    from ipss import ipss

    found = ipss(X, y.astype(int if are_classes else float), "l1" if "L1" in method else "gb")
    return np.array([found["q_values"].get(j, 1) for j in range(X.shape[1])])


def outcome(design, method, folder, seed):
    """Return the false share and the power at each level, the seconds, and our other findings."""
    X, y, signals, groups = DESIGNS[design](np.random.default_rng(seed), folder)
    start, others = time.process_time(), [0, 0, 0]
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        if method == "RaSE":
            selector = fitted(X, y, groups, seed)
            q_values, sets = selector.q_values_, selector.set_table()["columns"]
            n_empty = sum(not np.isin(members, signals).any() for members in sets)
            others = [len(sets), n_empty, len(selector.interaction_table()) > 0]
        else:
            q_values = peer_q_values(method, X, y, seed)
    row = []
    for level in LEVELS:
        is_true = np.isin(np.flatnonzero(q_values <= level), signals)
        row += [(~is_true).sum() / max(len(is_true), 1), is_true.sum() / len(signals)]
    return [*row, time.process_time() - start, *others]


def run(function, arguments, count, options):
    seeds = harness.seeds(count, options, harness.FIRST_SEED)
    return harness.replicate(function, arguments, seeds, options)


def designs(options):
    columns = [f"{what} {level}" for level in LEVELS for what in ("FDR", "power")]
    columns += ["seconds", "sets", "false sets", "any interaction"]
    for design in filter(re.compile(options.only).search, DESIGNS):
        found = run(outcome, (design, "RaSE", options.data), 50, options)
        error = {"se of FDR 0.1": harness.standard_error(found[:, 2])}
        yield {"design": design} | dict(zip(columns, found.mean(axis=0), strict=True)) | error


def peers(options):
    """Each peer, and the selector on the same replicates."""
    for method, (module, count) in PEERS.items():
        for design in filter(re.compile(options.only).search, UNSEEN | MAIN):
            is_of_use = method != "IPSS L1" or design in ("linear", "genes", *UNSEEN)
            if find_spec(module) and is_of_use:
                theirs, ours = (
                    run(outcome, (design, name, options.data), count, options).mean(axis=0)
                    for name in (method, "RaSE")
                )
                row = {"method": method, "design": design, "FDR": theirs[2], "power": theirs[3]}
                yield row | {"our power": ours[3], "seconds": theirs[6], "ours": ours[6]}


def task_of(name):
    return "regression" if name in problems.NUMERIC else "classification"


def lowest_on_noise(name, folder, seed):
    X, y, _, groups = permuted(np.random.default_rng(seed), folder, name)
    return fitted(X, y, groups, seed, task=task_of(name)).q_values_.min()


def findings(name, folder, seed):
    (X, y), groups = problems.load(name, folder), problems.groups_of(name, folder)
    selector = fitted(X, y, groups, seed, task=task_of(name))
    return {"features": set(selector.get_support(indices=True)), "sets": len(selector.set_table())}


def tables(options):
    """What two seeds select on each real table, and how often its shuffled outcome selects any."""
    for name in filter(re.compile(options.only).search, problems.WIDE):
        one, other = run(findings, (name, options.data), 2 / options.effort, options)
        lowest = run(lowest_on_noise, (name, options.data), 10, options)
        yield {
            "table": name,
            "selected": f"{len(one['features'])}, {len(other['features'])}",
            "by both": len(one["features"] & other["features"]),
            "sets": f"{one['sets']}, {other['sets']}",
        } | {f"shuffled {level}": np.mean(lowest <= level) for level in LEVELS}


def epistasis(options):
    with np.load(options.data / "epistasis_1000.npz") as table:
        for X, y, signals in zip(table["X"], table["y"], table["signals"], strict=True):
            for seed in harness.seeds(2, options, harness.FIRST_SEED):
                selector = fitted(X, y, None, seed)
                pairs = selector.interaction_table()
                yield {
                    "signals": sorted(signals.tolist()),
                    "selected": selector.get_support(indices=True).tolist(),
                    "pairs": pairs[["column_1", "column_2"]].to_numpy().tolist(),
                    "strength": pairs.strength.max(),
                }


def wide(options):
    rng = np.random.default_rng(harness.FIRST_SEED)
    X, y, *_ = linear_in(rng, chained(rng, 200, 20_000))
    for task, target in (("numbers", y), ("classes", y > 0)):
        fitted(X[:, :50], target, None, 0)
        start = time.perf_counter()
        fitted(X, target, None, 0, n_jobs=2)
        yield {"200 x 20,000": task, "seconds on two threads": time.perf_counter() - start}


if __name__ == "__main__":
    parts = {part.__name__: part for part in (designs, peers, tables, epistasis, wide)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    problems.add_data_option(parser, required=True)
    harness.add_options(parser)
    options = parser.parse_args()
    harness.report(f"Selection: {options.part}", pd.DataFrame(parts[options.part](options)))

"""Default fits on the real tables beside another installation's: CPU seconds on one thread."""

import argparse
import re
import subprocess
import sys
import time

import harness
import numpy as np
import pandas as pd
import problems
from scipy.stats import gmean
from threadpoolctl import threadpool_limits

import rase_plugins as rase

N_SEEDS = 3


def seconds(kind, name, folder):
    """Time a fit to four fifths of the rows, once a small one has loaded the kernels."""
    X, y = problems.load(name, folder)
    rows = np.random.default_rng(0).permutation(len(y))[: len(y) * 4 // 5]
    model = getattr(rase, kind)(random_state=0, **harness.QUIET)
    if kind == "RaSEScreener":
        model.set_params(task="regression" if name in problems.NUMERIC else "classification")
    type(model)(**model.get_params() | {"n_estimators": 10, "n_iter": 1}).fit(X[:, :50], y)
    start = time.process_time()
    for seed in range(N_SEEDS):  # the seed changes the number of rounds
        model.set_params(random_state=seed).fit(X[rows], y[rows])
    return (time.process_time() - start) / N_SEEDS


def in_process(python, kind, name, folder):
    command = [python, __file__, "--data", folder, "--one", kind, name]
    return float(subprocess.check_output(command))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    problems.add_data_option(parser, required=True)
    parser.add_argument("--python", help="the Python of the other installation")
    parser.add_argument("--only", default="", help="a regular expression that picks rows")
    parser.add_argument("--one", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    threadpool_limits(1)
    if options.one:
        print(seconds(*options.one, options.data))
        sys.exit()
    rows = []
    for name in problems.WIDE:
        predictor = "RaSERegressor" if name in problems.NUMERIC else "RaSEClassifier"
        for kind in (predictor, "RaSEScreener"):
            if re.search(options.only, f"{kind} {name}"):
                theirs = in_process(options.python, kind, name, options.data)
                ours = seconds(kind, name, options.data)
                rows.append((kind, name, ours, theirs, theirs / ours))
    table = pd.DataFrame(rows, columns=["estimator", "table", "ours", "theirs", "ratio"])
    harness.report("Default fits against another installation", table)
    print(table.groupby("estimator").ratio.agg(gmean))

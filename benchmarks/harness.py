"""Runs replicates so that a benchmark can resume, and reports a table."""

import os
from pathlib import Path

import numpy as np
from joblib import Memory, Parallel, delayed

RESULTS = Path(__file__).parent / "results"
FIRST_SEED = 1000  # the defaults were tuned on seeds below 200
QUIET = {"tracking": False, "verbose": False}


def add_options(parser):
    parser.add_argument("--only", default="", help="a regular expression that picks rows")
    parser.add_argument("--effort", type=float, default=1, help="multiplies the replicate counts")
    parser.add_argument("--jobs", type=int, default=1, help="replicates run at a time")
    parser.add_argument("--cache", type=Path, default=RESULTS, help="delete it to start afresh")


def replicate(function, arguments, seeds, options):
    """Return ``function(*arguments, seed)`` for each seed, from the cache where it is there."""
    cached = Memory(options.cache, verbose=0).cache(function)
    return np.array(Parallel(options.jobs)(delayed(cached)(*arguments, seed) for seed in seeds))


def seeds(count, options, first=0):
    return range(first, first + max(round(count * options.effort), 1))


def standard_error(values):
    return np.std(values, ddof=1) / np.sqrt(len(values)) if len(values) > 1 else np.nan


def report(name, table):
    """Print a table, and log it to MLflow as one run."""
    print(f"\n{name}\n{table.to_string(index=False, float_format='{:.2f}'.format)}", flush=True)
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    import mlflow

    mlflow.set_experiment("rase-benchmarks")
    with mlflow.start_run(run_name=name):
        mlflow.log_table(table, "results.json")

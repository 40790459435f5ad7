"""Reproduce the papers' tables with ``as_published``, beside the figures in published.csv."""

import argparse
import re
from pathlib import Path

import harness
import numpy as np
import pandas as pd
import problems
from sklearn.preprocessing import StandardScaler

import rase_plugins as rase

PAPER_REPLICATES = 200
# The papers' name for a method, and our arguments.
CLASSIFIERS = {
    "RaSE-LDA": ("lda", "auto"),
    "RaSE-QDA": ("qda", "auto"),
    "RaSE-Gamma": ("gamma", "auto"),
    "RaSE-LDAn": ("lda", "nric"),
    "RaSE-kNN": ("knn", "auto"),
    "SRaSE": (("lda", "qda", "knn"), "cv"),
}
NEIGHBOUR_REPLICATES = {100: 10, 200: 10, 400: 2, 500: 3, 800: 1, 1000: 1}
SCREENING_REPLICATES = {"linear": 20, "knn": 5, "logistic": 3}


def published():
    """Return the papers' figures, with the iterations split from the method's name."""
    table = pd.read_csv(Path(__file__).with_name("published.csv"))
    table["iterations"] = table.method.str.extract(r"RaSE(\d)")[0].fillna("0").astype(int)
    table["method"] = table.method.str.replace(r"RaSE\d", "RaSE", regex=True)
    return table


def held_out_errors(setting, n_rows, method, n_iter, folder, seed):
    X, new, y, truth = problems.split(setting, n_rows, seed, folder)
    if setting == "mice":
        X, new = map(StandardScaler().fit(X).transform, (X, new))
    learner, criterion = CLASSIFIERS[method]
    model = rase.RaSEClassifier.as_published(learner, n_iter, criterion=criterion)
    model.set_params(tracking=False, verbose=False, random_state=seed)
    model.fit(X, y, X_val=new, y_val=truth)
    return [100 * result.metrics["validation_error"] for result in model.history_]


def model_sizes(example, learner, criterion, seed):
    X, y, signals = problems.SCREENING[example](random_state=seed)
    screener = rase.RaSEScreener.as_published(learner, 1, criterion=criterion)
    screener.set_params(
        task=problems.task_of(example), tracking=False, verbose=False, random_state=seed
    )
    return screener.fit(X, y).rankings_[:, signals].max(axis=1)


def classification(options):
    table = published().query("paper != 'JASA'")
    table["n"] = table.column.str[2:].astype(int)
    for (n_rows, setting, method), cells in table.groupby(["n", "setting", "method"]):
        is_available = setting in problems.SIMULATED or (setting in problems.FILES and options.data)
        if not is_available or not re.search(options.only, f"{setting} n={n_rows} {method}"):
            continue
        is_quick = CLASSIFIERS[method][1] == "auto" and method != "RaSE-kNN"
        count = (40 if n_rows <= 200 else 15) if is_quick else NEIGHBOUR_REPLICATES[n_rows]
        arguments = setting, n_rows, method, int(cells.iterations.max()), options.data
        errors = harness.replicate(
            held_out_errors, arguments, harness.seeds(count, options), options
        )
        for cell in cells.itertuples():
            ours = errors[:, cell.iterations]
            # With few replicates, the paper's own spread is the better estimate.
            error = harness.standard_error(ours) if len(ours) >= 10 else cell.sd / len(ours) ** 0.5
            yield {
                "data": setting,
                "n": n_rows,
                "method": method,
                "T": cell.iterations,
                "replicates": len(ours),
                "ours": ours.mean(),
                "se": error,
                "paper": cell.value,
                "z": (ours.mean() - cell.value) / np.hypot(error, cell.sd / PAPER_REPLICATES**0.5),
            }


def screening(options):
    table = published().query("paper == 'JASA' and method != 'RaSE-SVM'")
    table = pd.concat([table, table.query("setting == 'Ex2'").assign(setting="Ex2r")])
    for (example, method), cells in table.groupby(["setting", "method"]):
        if not re.search(options.only, f"{example} {method}"):
            continue
        learner = "logistic" if problems.task_of(example) == "classification" else "linear"
        learner, criterion = (
            ("knn", "loo") if method == "RaSE-kNN" else (learner, method[5:].lower())
        )
        seeds = harness.seeds(SCREENING_REPLICATES[learner], options)
        sizes = harness.replicate(model_sizes, (example, learner, criterion), seeds, options)
        for cell in cells.itertuples():
            ours = sizes[:, cell.iterations]
            resamples = np.random.default_rng(0).choice(ours, (1000, len(ours)))
            yield {
                "data": example,
                "method": method,
                "T": cell.iterations,
                "replicates": len(ours),
                "ours": np.median(ours),
                "se": np.median(resamples, axis=1).std(),
                "paper": cell.value,
            }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    problems.add_data_option(parser)
    harness.add_options(parser)
    options = parser.parse_args()
    for name, rows in (("test error, %", classification), ("median minimum model size", screening)):
        if found := list(rows(options)):
            harness.report(f"Published tables: {name}", pd.DataFrame(found))

"""Whole fits beside RaSEn: B1 = 200, B2 = 500, CPU time of one thread, warm cache, no tracking.

RaSEn's time is linear in the number of contests, so it runs as many whole contests as fit in a few
seconds, and at least two, and is scaled up. Without RaSEn, a scikit-learn loop stands in.
"""

import argparse
import os
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import problems
from sklearn import discriminant_analysis, linear_model, neighbors, tree
from sklearn.base import is_classifier
from sklearn.model_selection import cross_val_score
from threadpoolctl import threadpool_limits

import rase_plugins as rase

CONTESTS = 200
SUPER = ("lda", "qda", "knn")
OUR_SECONDS = 3
PEER_SECONDS = 3
CLASSIFIERS = [
    ("lda", "ric"),
    ("qda", "ric"),
    ("knn", "loo"),
    ("lda", "cv"),
    ("qda", "cv"),
    (SUPER, "cv"),
    ("logistic", "bic"),
    ("tree", "training"),
    ("gamma", "ric"),
    ("lda", "nric"),
]
STAND_INS = {
    "lda": discriminant_analysis.LinearDiscriminantAnalysis(),
    "qda": discriminant_analysis.QuadraticDiscriminantAnalysis(reg_param=1e-3),
    "knn": neighbors.KNeighborsClassifier(),
    "logistic": linear_model.LogisticRegression(),
    "tree": tree.DecisionTreeClassifier(min_samples_split=20, min_samples_leaf=7),
    "linear": linear_model.LinearRegression(),
}


def problem(name, learner, folder):
    """Return X and y. The gamma learner gets gamma data."""
    setting, n_rows, n_features = {
        "M3 200x200": ("M3", 200, 200),
        "M3 1000x200": ("M3", 1000, 200),
        "M1 120x3000": ("M1", 120, 3000),
        "madelon 400x500": ("madelon", 400, 500),
    }[name]
    if setting == "madelon":
        X, _, y, _ = problems.split(setting, n_rows, 0, folder)
        return X + 1, y
    make = problems.SIMULATED["M2" if learner == "gamma" else setting]
    return make(n_rows, n_features=n_features, random_state=0)[:2]


def cases(folder):
    """Yield a label, the data, our estimator, and RaSEn's call."""
    for name in ["M3 200x200", "M3 1000x200", "M1 120x3000"] + ["madelon 400x500"] * bool(folder):
        for learner, criterion in CLASSIFIERS:
            base = f"c{learner}" if learner == SUPER else repr(learner)
            call = f"Rase(x, y, B1 = B1, B2 = B2, base = {base}, criterion = {criterion!r})"
            ours = rase.RaSEClassifier.as_published(learner, criterion=criterion)
            label = f"{name}: {'super' if learner == SUPER else learner}, {criterion}"
            yield label, problem(name, learner, folder), ours, call
    # Each side uses its own default criterion: RaScreen fails on a numeric y with kNN and "loo".
    for learner, model in (("linear", "lm"), ("knn", "knn")):
        call = f"RaScreen(x, y, B1 = B1, B2 = B2, model = {model!r})"
        data = problems.SCREENING["Ex1"](random_state=0)[:2]
        yield f"Ex1 screening: {learner}", data, rase.RaSEScreener.as_published(learner), call


def our_seconds(estimator, X, y):
    """Return the median CPU time of up to nine fits."""
    estimator.set_params(tracking=False, verbose=False, random_state=0)
    estimator.set_params(n_estimators=2).fit(X, y).set_params(n_estimators=CONTESTS)
    times = []
    while len(times) < 9 and sum(times) < OUR_SECONDS:
        start = time.process_time()
        estimator.fit(X, y)
        times.append(time.process_time() - start)
    return np.median(times)


def has_rasen():
    probe = ["Rscript", "-e", "stopifnot(nzchar(system.file(package = 'RaSEn')))"]
    return shutil.which("Rscript") and subprocess.run(probe, capture_output=True).returncode == 0


def rasen_seconds(call, X, y, n_candidates):
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        np.savetxt(file.name, np.column_stack([X, y]), delimiter=",")

        def run(n_contests):
            script = Path(__file__).with_name("time_rasen.R")
            command = ["Rscript", script, file.name, call, str(n_contests), str(n_candidates)]
            one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
            done = subprocess.run(command, env=one_thread, capture_output=True, text=True)
            return np.nan if done.returncode else float(done.stdout) / n_contests

        per_contest = run(2)
        if per_contest < PEER_SECONDS / 6:
            per_contest = run(min(int(PEER_SECONDS / per_contest), CONTESTS))
    return per_contest * CONTESTS


def loop_seconds(estimator, X, y, n_candidates):
    """Time fitting and scoring 60 random subspaces with scikit-learn, and scale that up."""
    names, rng = list(estimator.zeta_), np.random.default_rng(0)
    if not set(names) <= set(STAND_INS):
        return np.nan
    start = time.process_time()
    for draw in range(60):
        model = STAND_INS[names[draw % len(names)]]
        if is_classifier(model) and isinstance(estimator, rase.RaSEScreener):
            model = neighbors.KNeighborsRegressor()
        columns = X[:, rng.choice(X.shape[1], rng.integers(1, len(y) ** 0.5), replace=False)]
        if estimator.record_.params["criterion"] == "cv":
            cross_val_score(model, columns, y)
        else:
            model.fit(columns, y).score(columns, y)
    return (time.process_time() - start) / 60 * CONTESTS * n_candidates


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    problems.add_data_option(parser)
    parser.add_argument("--only", default="", help="a regular expression that picks rows")
    options = parser.parse_args()
    peer = "RaSEn" if has_rasen() else "scikit-learn loop"
    if peer != "RaSEn":
        print("RaSEn is not installed, so the comparison is with a plain scikit-learn loop.")
    print(f"{'':36}{'ours, s':>10}{peer + ', s':>22}{'ratio':>8}")
    threadpool_limits(1)
    for label, (X, y), estimator, call in cases(options.data):
        if re.search(options.only, label):
            ours = our_seconds(estimator, X, y)
            n_candidates = estimator.record_.params["n_candidates"]
            if peer == "RaSEn":
                theirs = rasen_seconds(call, X, y, n_candidates)
            else:
                theirs = loop_seconds(estimator, X, y, n_candidates)
            print(f"{label:36}{ours:10.3f}{theirs:22.1f}{theirs / ours:8.0f}", flush=True)

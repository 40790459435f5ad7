"""The defaults against the published algorithm and the usual baselines, on the same splits."""

import argparse
import re
import warnings

import harness
import numpy as np
import pandas as pd
import problems
from harness import FIRST_SEED, QUIET
from sklearn import metrics
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.feature_selection import f_classif, f_regression
from sklearn.linear_model import LassoCV, LogisticRegression, LogisticRegressionCV, lasso_path
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import LabelEncoder, StandardScaler
from sklearn.svm import SVC
from xgboost import XGBClassifier

import rase_plugins as rase

# data, n, replicates, and the published variant with the lowest published error on it
PAPERS = [
    ("M1", 200, 40, "lda nric 1"),
    ("M3", 200, 30, "qda auto 1"),
    ("M4", 200, 25, "knn auto 2"),
    ("mice", 200, 20, "super cv 1"),
    ("madelon", 200, 20, "knn auto 1"),
    ("madelon", 500, 5, "knn auto 1"),
    ("madelon", 1000, 2, "knn auto 1"),
]
# data, n, replicates
REAL = [
    ("madelon", 500, 5),
    ("mice", 200, 20),
    ("breast cancer", 200, 10),
    ("wine", 89, 10),
    ("iris", 75, 10),
    ("digits", 300, 5),
    ("digit 8", 300, 8),
]
BASELINES = ["forest", "xgboost", "l1"]


def classifier(name, n_classes, seed):
    if name.startswith("default"):
        weight = "balanced" if "balanced" in name else None
        return rase.RaSEClassifier(class_weight=weight, random_state=seed, **QUIET)
    if name == "forest":
        return RandomForestClassifier(500, random_state=seed)
    if name == "xgboost":
        return XGBClassifier(n_jobs=1)
    if name == "l1":
        solver = "liblinear" if n_classes == 2 else "saga"
        lasso = LogisticRegressionCV(
            Cs=np.logspace(-2, 2, 9),
            l1_ratios=[1],
            solver=solver,
            tol=1e-3,
            scoring="neg_log_loss",
            use_legacy_attributes=False,
            random_state=seed,
        )
        return make_pipeline(StandardScaler(), lasso)
    learner, criterion, n_iter = name.split()
    learner = ("lda", "qda", "knn") if learner == "super" else learner
    return rase.RaSEClassifier.as_published(
        learner, int(n_iter), criterion=criterion, random_state=seed, **QUIET
    )


def losses(data, n_rows, name, folder, seed):
    """Return the error, the balanced error and 1 - AUC, in percent."""
    X, new, y, truth = problems.split(data, n_rows, seed, folder)
    if data == "mice" and name.startswith("super"):  # as in the papers
        X, new = map(StandardScaler().fit(X).transform, (X, new))
    y, truth = map(LabelEncoder().fit(y).transform, (y, truth))
    with warnings.catch_warnings(action="ignore"):
        proba = classifier(name, y.max() + 1, seed).fit(X, y).predict_proba(new)
    predicted = proba.argmax(axis=1)
    scores = [
        metrics.accuracy_score(truth, predicted),
        metrics.balanced_accuracy_score(truth, predicted),
        metrics.roc_auc_score(truth == 1, proba[:, 1]),
    ]
    return 100 * (1 - np.array(scores))


def wanted(options, table, data, n_rows=""):
    is_there = options.data or data not in problems.FILES
    return is_there and re.search(options.only, f"{table} {data} n={n_rows}")


def run(function, arguments, count, options):
    return harness.replicate(
        function, arguments, harness.seeds(count, options, FIRST_SEED), options
    )


def papers(options):
    for data, n_rows, count, variant in PAPERS:
        if wanted(options, "papers", data, n_rows):
            ours, theirs = (
                run(losses, (data, n_rows, name, options.data), count, options)[:, 0]
                for name in ("default", variant)
            )
            yield {
                "data": data,
                "n": n_rows,
                "splits": len(ours),
                "default": ours.mean(),
                "se": harness.standard_error(ours),
                "as_published": theirs.mean(),
                "difference": (ours - theirs).mean(),
                "se of difference": harness.standard_error(ours - theirs),
            }


def real(options):
    for data, n_rows, count in REAL:
        if wanted(options, "real", data, n_rows):
            found = {
                name: run(losses, (data, n_rows, name, options.data), count, options)[:, 0]
                for name in ["default", *BASELINES]
            }
            ours = found["default"]
            row = {
                "data": data,
                "n": n_rows,
                "splits": len(ours),
                "se": harness.standard_error(ours),
            }
            yield row | {name: errors.mean() for name, errors in found.items()}


def unbalanced(options):
    data, n_rows, count = REAL[-1]
    if wanted(options, "unbalanced", data, n_rows):
        for name in ["default", "default balanced", *BASELINES]:
            _, balanced, auc = run(losses, (data, n_rows, name, options.data), count, options).mean(
                axis=0
            )
            yield {"method": name, "balanced error": balanced, "AUC, %": 100 - auc}


def lasso_entry(X, y, task):
    """Return for each feature the step at which it enters the lasso path."""
    if task == "regression":
        path = lasso_path(X, y - y.mean(), alphas=100)[1].T
    else:
        model = LogisticRegression(
            l1_ratio=1, solver="saga", tol=1e-2, warm_start=True, random_state=0
        )
        path = np.array(
            [abs(model.set_params(C=C).fit(X, y).coef_).max(axis=0) for C in np.logspace(-2, 0, 15)]
        )
    return np.where(path.any(axis=0), (path != 0).argmax(axis=0), len(path))


def model_sizes(example, seed):
    X, y, signals = problems.SCREENING[example](random_state=seed)
    task = problems.task_of(example)
    ranking = rase.RaSEScreener(task=task, random_state=seed, **QUIET).fit(X, y).ranking_
    X = StandardScaler().fit_transform(X)
    marginal = (f_regression if task == "regression" else f_classif)(X, y)[0]
    with warnings.catch_warnings(action="ignore"):
        orders = np.argsort(-marginal), np.lexsort([-marginal, lasso_entry(X, y, task)])
    return [ranks[signals].max() for ranks in (ranking, *(o.argsort() + 1 for o in orders))]


def screening(options):
    for example in problems.SCREENING:
        if wanted(options, "screening", example):
            sizes = run(model_sizes, (example,), 15, options)
            medians = dict(
                zip(["default", "filter", "lasso"], np.median(sizes, axis=0), strict=True)
            )
            yield {
                "data": example,
                "replicates": len(sizes),
                "default's 3rd quartile": np.quantile(sizes[:, 0], 0.75),
            } | medians


def r_squared(data, n_rows, folder, seed):
    X, new, y, truth = problems.split(data, n_rows, seed, folder)
    models = [
        rase.RaSERegressor(random_state=seed, **QUIET),
        RandomForestRegressor(200, max_features=1 / 3, random_state=seed),
        make_pipeline(StandardScaler(), LassoCV(alphas=30, eps=0.01, tol=1e-3)),
    ]
    return [model.fit(X, y).score(new, truth) for model in models]


def regression(options):
    for data, n_rows in [("Ex1", 100), ("Ex3", 200), ("diabetes", 200)]:
        if wanted(options, "regression", data, n_rows):
            scores = run(r_squared, (data, n_rows, options.data), 6, options)
            means = dict(zip(["default", "forest", "lasso"], scores.mean(axis=0), strict=True))
            yield {"data": data, "n": n_rows, "splits": len(scores)} | means


def shortlist_errors(learner, seed):
    X, new, y, truth = problems.split("M3", 200, seed)
    settings = {"n_estimators": 30, "n_iter": 2, "random_state": seed, **QUIET}
    learner = SVC() if learner == "SVC()" else learner
    models = (rase.RaSEClassifier(learner, shortlist=flag, **settings) for flag in (True, False))
    return [100 * (1 - model.fit(X, y).score(new, truth)) for model in models]


def shortlist(options):
    for learner in ("SVC()", "xgboost"):
        if wanted(options, "shortlist", learner):
            short, full = run(shortlist_errors, (learner,), 3, options).T
            row = {
                "learner": learner,
                "splits": len(full),
                "shortlist": short.mean(),
                "own scores": full.mean(),
            }
            yield row | {"se of difference": harness.standard_error(short - full)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    problems.add_data_option(parser)
    harness.add_options(parser)
    options = parser.parse_args()
    for table in (papers, real, unbalanced, screening, regression, shortlist):
        if rows := list(table(options)):
            harness.report(f"Defaults: {table.__name__}", pd.DataFrame(rows))

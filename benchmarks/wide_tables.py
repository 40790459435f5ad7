"""The defaults against the usual peers on real wide tables, by repeated 5-fold cross-validation."""

import argparse
import re
import warnings

import harness
import numpy as np
import pandas as pd
import problems
from scipy.special import logit
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import ElasticNetCV, LogisticRegression, LogisticRegressionCV, RidgeCV
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, StratifiedKFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import rase_plugins as rase

N_FOLDS = 5
REPEATS = {"wheat": 2, "pcmac": 2}  # and 4 for the smaller tables


def peers(is_numeric):
    """Ridge, the SVM and PLS get all principal components, which changes only their speed."""

    def scaled(*steps):
        return make_pipeline(StandardScaler(), *steps)

    if is_numeric:
        sizes = {"n_components": [1, 2, 3, 5, 8, 12]}
        pls = GridSearchCV(PLSRegression(scale=False), sizes, scoring="neg_mean_squared_error")
        return {
            "ridge": scaled(PCA(), RidgeCV(np.logspace(-3, 6, 28))),
            "PLS": scaled(PCA(), pls),
            "elastic net": scaled(ElasticNetCV(alphas=20, eps=0.003, tol=1e-3, max_iter=300)),
        }
    ridge = LogisticRegressionCV(
        cv=3, l1_ratios=[0], scoring="neg_log_loss", use_legacy_attributes=False
    )
    lasso = LogisticRegression(l1_ratio=1, solver="liblinear", random_state=0)
    return {
        "ridge": scaled(PCA(), ridge),
        "SVM": scaled(PCA(), SVC(kernel="linear", C=1000)),
        "forest": RandomForestClassifier(300, random_state=0),
        "lasso": scaled(OneVsRestClassifier(lasso)),
    }


def cross_validate(name, method, folder, seed):
    """Return for each row its loss and, for the default, its confidence, oob loss and share."""
    (X, y), groups = problems.load(name, folder), problems.groups_of(name, folder)
    is_numeric = name in problems.NUMERIC
    splitter = (KFold if groups is None else GroupKFold) if is_numeric else StratifiedKFold
    found = np.zeros((4, len(y)))
    warnings.simplefilter("ignore")
    for train, test in splitter(N_FOLDS, shuffle=True, random_state=seed).split(X, y, groups):
        if method == "default":
            kind = rase.RaSERegressor if is_numeric else rase.RaSEClassifier
            model = kind(random_state=seed, **harness.QUIET)
            model.fit(X[train], y[train], groups=None if groups is None else groups[train])
            found[1, test] = 0 if is_numeric else model.predict_proba(X[test]).max(axis=1)
            found[2, test] = 100 * model.oob_error_ / (y.var() if is_numeric else 1)
            found[3, test] = model.dense_share_
        else:
            model = peers(is_numeric)[method].fit(X[train], y[train])
        predicted = model.predict(X[test]).ravel()
        losses = (predicted - y[test]) ** 2 / y.var() if is_numeric else predicted != y[test]
        found[0, test] = 100 * losses
    return found


def calibration_slope(confidence, is_right):
    odds = logit(confidence.clip(1e-4, 1 - 1e-4))[:, None]
    return LogisticRegression(C=np.inf, fit_intercept=False).fit(odds, is_right).coef_[0, 0]


def compare(name, options):
    seeds = harness.seeds(REPEATS.get(name, 4), options, harness.FIRST_SEED)
    found = {
        method: harness.replicate(cross_validate, (name, method, options.data), seeds, options)
        for method in ["default", *peers(name in problems.NUMERIC)]
    }
    losses, confidence, out_of_bag, share = found["default"].transpose(1, 0, 2)
    means = {method: own[:, 0].mean() for method, own in found.items()}
    best = min(list(means)[1:], key=means.get)
    # Repeats share their rows, so the rows, or their groups, are the independent units.
    gaps = pd.Series((losses - found[best][:, 0]).mean(axis=0))
    groups = problems.groups_of(name, options.data)
    gaps = gaps if groups is None else gaps.groupby(groups).mean()
    row = {"table": name, "tuned on": name in problems.TUNED_ON, **means, "best": means[best]}
    row |= {"se of gap": gaps.sem(), "out of bag": out_of_bag.mean(), "dense share": share.mean()}
    if name not in problems.NUMERIC and losses.any():
        row["calibration"] = calibration_slope(confidence.ravel(), losses.ravel() == 0)
    return row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    problems.add_data_option(parser, required=True)
    harness.add_options(parser)
    options = parser.parse_args()
    names = [name for name in problems.WIDE if re.search(options.only, name)]
    for is_numeric, title in ((False, "error, %"), (True, "100 (1 - R^2)")):
        chosen = [name for name in names if (name in problems.NUMERIC) == is_numeric]
        if rows := [compare(name, options) for name in chosen]:
            harness.report(f"Wide tables: {title}", pd.DataFrame(rows))

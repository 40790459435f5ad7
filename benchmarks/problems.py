"""The data: the papers' simulations, scikit-learn's tables, and a folder of .npz files."""

from functools import partial
from pathlib import Path

import numpy as np
from sklearn import datasets as bundled
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split

from rase_plugins import datasets

SIMULATED = {
    "M1": datasets.make_sparse_lda,
    "M2": datasets.make_gamma_classes,
    "M3": datasets.make_sparse_qda,
    "M4": datasets.make_gaussian_clusters,
}
SCREENING = {
    "Ex1": datasets.make_hidden_linear_signal,
    "Ex2": datasets.make_shifted_heavy_tails,
    "Ex2r": partial(datasets.make_shifted_heavy_tails, shift_noise=False),  # as RaSEn draws it
    "Ex3": datasets.make_interactions,
    "Ex4": datasets.make_nonlinear_interactions,
    "Ex5": datasets.make_gaussian_xor,
    "Ex6": datasets.make_hidden_multinomial,
}
TUNED_ON = ("colon", "srbct", "gravier", "west", "pcmac", "nakayama", "wheat", "rat")
WIDE = ("tox", "pomeroy", "covid", "shipp", "gasoline", "labor", *TUNED_ON)
NUMERIC = ("gasoline", "labor", "wheat", "rat", "diabetes")
FILES = {name: name for name in ("madelon", *WIDE)} | {
    "mice": "mice_protein",
    "srbct": "srbct_khan",
    "labor": "labor_cytof",
}
TEST_ROWS = 2000


def add_data_option(parser, required=False):
    parser.add_argument(
        "--data",
        type=Path,
        required=required,
        help=f"folder of .npz files with X and y ({', '.join(FILES.values())})",
    )


def task_of(example):
    return "classification" if example in ("Ex5", "Ex6") else "regression"


def load(name, folder):
    """Return all the rows of a real data set."""
    if name in FILES:
        with np.load(folder / f"{FILES[name]}.npz") as table:
            return SimpleImputer().fit_transform(table["X"]), table["y"]
    if name == "digit 8":  # 10% positives
        X, y = bundled.load_digits(return_X_y=True)
        return X, (y == 8).astype(int)
    return getattr(bundled, f"load_{name.replace(' ', '_')}")(return_X_y=True)


def groups_of(name, folder):
    with np.load(folder / f"{FILES[name]}.npz") as table:
        return table.get("groups")


def split(name, n_rows, seed, folder=None):
    """Return X_train, X_test, y_train, y_test."""
    if name in SIMULATED | SCREENING:
        X, y, _ = (SIMULATED | SCREENING)[name](n_rows + TEST_ROWS, random_state=seed)
        return X[:n_rows], X[n_rows:], y[:n_rows], y[n_rows:]
    X, y = load(name, folder)
    strata = None if name in NUMERIC else y
    return train_test_split(X, y, train_size=n_rows, random_state=seed, stratify=strata)

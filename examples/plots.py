"""
Five plots of one fit
=====================

The 30 real measurements of the breast cancer table are hidden among 500 columns of noise. The
plots show the ranking, how eta, zeta and the errors change from round to round, and the votes on
the test rows.

Run ``python examples/plots.py [FOLDER]``. The figures go to the folder, by default ``plots``.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

import rase_plugins as rase
from rase_plugins import plotting

cancer = load_breast_cancer(as_frame=True)
noise = np.random.default_rng(0).normal(size=(len(cancer.data), 500))
X = cancer.data.join(pd.DataFrame(noise).add_prefix("noise "))
y = cancer.target_names[cancer.target]
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

model = rase.RaSEClassifier(
    ["lda", "qda"], n_estimators=200, n_candidates=300, max_features=6, n_iter=2, random_state=0
)
model.fit(X_train, y_train, X_val=X_test, y_val=y_test)

displays = {
    "ranking": plotting.FeatureRankingDisplay.from_estimator(model, n_features=15),
    "eta": plotting.EtaDisplay.from_estimator(model),
    "zeta": plotting.ZetaDisplay.from_estimator(model),
    "error": plotting.ErrorDisplay.from_estimator(model),
    "votes": plotting.VoteShareDisplay.from_estimator(model, X_test, y_test),
}
folder = Path(sys.argv[1] if len(sys.argv) > 1 else "plots")
folder.mkdir(parents=True, exist_ok=True)
for name, display in displays.items():
    display.figure_.savefig(folder / f"{name}.png", dpi=90)
print(model.ranking_table().head(10))
print(f"Wrote {len(displays)} figures to {folder}")

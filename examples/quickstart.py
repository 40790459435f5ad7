"""
Two genes among 2,000
=====================

Two simulated genes tell the classes apart, but only together. We compare RaSE's test error with a
random forest's, and then ask the selector which genes matter.
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

import rase_plugins as rase

X, y, _ = rase.datasets.make_gaussian_xor(1200, random_state=0)
X = pd.DataFrame(X).add_prefix("gene ")
X_train, X_test, y_train, y_test = X[:200], X[200:], y[:200], y[200:]

print(f"Fitting X of shape {X_train.shape}. The first run compiles the kernels.")
model = rase.RaSEClassifier(n_jobs=-1, random_state=0).fit(X_train, y_train)
forest = RandomForestClassifier(500, random_state=0).fit(X_train, y_train)
print(f"\nTest error of RaSE:            {1 - model.score(X_test, y_test):.1%}")
print(f"Test error of a random forest: {1 - forest.score(X_test, y_test):.1%}")

selector = rase.RaSESelector(fdr=0.1, n_jobs=-1, random_state=0).fit(X_train, y_train)
print("\nSelected at a false discovery rate of 10%:")
print(selector.selection_table().to_string(index=False))

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.2), layout="constrained")
rase.plotting.QValueDisplay.from_estimator(selector, n_features=10, ax=left)
first, second = selector.interaction_table().loc[0, ["feature_1", "feature_2"]]
right.scatter(X_train[first], X_train[second], c=y_train, cmap="coolwarm", s=12)
right.set(xlabel=first, ylabel=second, title="Neither tells the classes apart alone")
figure.savefig("quickstart.png", dpi=90)
print("\nThe figure is in quickstart.png.")

if model.run_id_:
    rase.log_test_error(model, X_test, y_test)
    mlflow = Path(sys.executable).with_name("mlflow")
    print(f"\nTo see the run {model.run_id_}, start the UI in this folder:")
    print(f"  MLFLOW_DISABLE_TELEMETRY=true {mlflow} ui")
    print("and open http://127.0.0.1:5000/#/experiments/0/runs?workflowType=machine_learning")

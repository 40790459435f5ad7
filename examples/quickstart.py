"""Classify the breast cancer table, hidden among 500 noise columns, and log the fit to MLflow."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split

import rase_plugins as rase

cancer = load_breast_cancer(as_frame=True)
noise = np.random.default_rng(0).normal(size=(len(cancer.data), 500))
X = cancer.data.join(pd.DataFrame(noise).add_prefix("noise "))
y = cancer.target_names[cancer.target]
X_train, X_test, y_train, y_test = train_test_split(
    X, y, train_size=200, stratify=y, random_state=0
)

print(f"Fitting X of shape {X_train.shape}. The first run compiles the kernels.")
model = rase.RaSEClassifier(n_jobs=-1, random_state=0).fit(X_train, y_train)
forest = RandomForestClassifier(500, random_state=0).fit(X_train, y_train)

print(f"\nTest error of RaSE:            {1 - model.score(X_test, y_test):.1%}")
print(f"Test error of a random forest: {1 - forest.score(X_test, y_test):.1%}")
print("\nTop features:")
print(model.ranking_table().head(8)[["feature", "eta"]].to_string(index=False))
print("\nzeta:", ", ".join(f"{name} {share:.2f}" for name, share in model.zeta_.items()))

if model.run_id_:
    rase.log_test_error(model, X_test, y_test)
    mlflow = Path(sys.executable).with_name("mlflow")
    print(f"\nTo see the run {model.run_id_}, start the UI in this folder:")
    print(f"  MLFLOW_DISABLE_TELEMETRY=true {mlflow} ui")
    print("and open http://127.0.0.1:5000/#/experiments/0/runs?workflowType=machine_learning")

"""
Comparing learners in MLflow
============================

Three choices of learner are fitted to the breast cancer table. Each fit becomes a run of one
MLflow experiment, and gets its test error.
"""

import matplotlib.pyplot as plt
import mlflow
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

import rase_plugins as rase

X, y = load_breast_cancer(return_X_y=True, as_frame=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

learners = {"lda": "lda", "qda": "qda", "super": ["lda", "qda", "knn"]}

for name, learner in learners.items():
    tracker = rase.MLflowTracker(experiment="breast cancer", run_name=name, tags={"split": "0"})
    model = rase.RaSEClassifier(
        learner, n_estimators=50, n_candidates=50, n_iter=2, tracking=tracker, random_state=0
    ).fit(X_train, y_train)
    print(f"{name}: test error {rase.log_test_error(model, X_test, y_test):.1%}")

if model.run_id_ is not None:
    runs = mlflow.search_runs(experiment_names=["breast cancer"])
    columns = ["tags.mlflow.runName", "metrics.training_error", "metrics.test_error"]
    print(runs[columns].to_string(index=False))
    print("Run `mlflow ui` in this folder and choose 'Model training' to compare them.")

    _, ax = plt.subplots(figsize=(6, 3), layout="constrained")
    runs.plot.barh(columns[0], columns[1:], ylabel="Run", xlabel="Error", ax=ax)
    ax.legend(["training", "test"], loc="upper left", bbox_to_anchor=(1, 1))
    plt.show()

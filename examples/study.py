"""
A simulation study
==================

We compare five criteria on ten simulated data sets. Every fit is an MLflow run, so one call reads
the results back as a table.
"""

import matplotlib.pyplot as plt
import mlflow
from sklearn.model_selection import train_test_split

import rase_plugins as rase

small = {"n_estimators": 20, "n_candidates": 20, "n_iter": 1}

for replicate in range(10):
    X, y, _ = rase.datasets.make_sparse_lda(600, n_features=30, random_state=replicate)
    X_train, X_test, y_train, y_test = train_test_split(X, y, train_size=100, random_state=0)
    tracker = rase.MLflowTracker(experiment="criteria", tags={"replicate": replicate})
    for criterion in "ric", "aic", "bic", "loo", "training":
        model = rase.RaSEClassifier.as_published(
            "lda", criterion=criterion, **small, tracking=tracker, random_state=replicate
        )
        rase.log_test_error(model.fit(X_train, y_train), X_test, y_test)

columns = {
    "params.criterion": "criterion",
    "tags.replicate": "replicate",
    "metrics.mean_size": "mean_size",
    "metrics.test_error": "test_error",
}
if model.run_id_ is not None:
    table = mlflow.search_runs(experiment_names=["criteria"])[list(columns)].rename(columns=columns)
    print(table.head().to_string(index=False))
    print(table.groupby("criterion")["test_error"].agg(["count", "mean", "sem"]).round(3))

    _, ax = plt.subplots(figsize=(6, 3.5), layout="constrained")
    table.boxplot("test_error", by="criterion", grid=False, ax=ax)
    ax.set(title="", xlabel="Criterion", ylabel="Test error")
    ax.figure.suptitle("")
    plt.show()

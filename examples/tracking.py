"""Compare learners as MLflow runs of one experiment, each with its test error."""

import mlflow
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

import rase_plugins as rase

X, y = load_breast_cancer(return_X_y=True, as_frame=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

for learner in "lda", "qda", ["lda", "qda", "knn"]:
    tracker = rase.MLflowTracker(experiment="breast cancer", tags={"split": "0"})
    model = rase.RaSEClassifier(
        learner, n_estimators=50, n_candidates=50, n_iter=2, tracking=tracker, random_state=0
    ).fit(X_train, y_train)
    print(f"{learner}: test error {rase.log_test_error(model, X_test, y_test):.1%}")

if model.run_id_ is not None:
    runs = mlflow.search_runs(experiment_names=["breast cancer"])
    columns = ["tags.mlflow.runName", "metrics.training_error", "metrics.test_error"]
    print(runs[columns].to_string(index=False))
    print("Run `mlflow ui` in this folder and choose 'Model training' to compare them.")

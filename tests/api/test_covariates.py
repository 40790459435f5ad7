"""Columns that every model adjusts for."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression

import rase_plugins as rase
from rase_plugins.learners import KernelRidge

SMALL = {"n_estimators": 30, "n_candidates": 30, "n_iter": 1, "random_state": 0}
COVARIATES = ["batch", "age"]
DRIVEN, NOISE = slice(1, 41), slice(41, 81)


def study(n_rows=200, seed=0):
    """g0 matters. The batch drives the outcome and g1..g40, and the rest are noise."""
    rng = np.random.default_rng(seed)
    batch, age = rng.integers(4, size=n_rows), rng.uniform(20, 80, n_rows)
    shift, genes = np.array([0, 2, -2, 1])[batch], rng.normal(size=(n_rows, 81))
    genes[:, DRIVEN] += shift[:, None]
    X = pd.DataFrame(genes).add_prefix("g").assign(batch=np.array(list("ABCD"))[batch], age=age)
    return X, shift + (age - 50) / 20 + genes[:, 0] + 0.7 * rng.normal(size=n_rows)


def outcome(kind, latent):
    if kind == "survival":
        return pd.DataFrame({"event": np.arange(len(latent)) % 4 > 0, "time": np.exp(-latent)})
    return {"classes": latent > 0, "numbers": latent, "counts": np.exp(latent / 2).round()}[kind]


X, LATENT = study()
NEW, NEW_LATENT = study(600, 1)
PREDICTORS = {
    "classes": rase.RaSEClassifier,
    "numbers": rase.RaSERegressor,
    "counts": rase.RaSERegressor,
    "survival": rase.RaSESurvival,
}


@pytest.mark.parametrize("kind", PREDICTORS)
def test_genes_that_the_batch_drives_win_no_more_than_noise(kind):
    def advantage(table, **params):
        # In large subspaces and later rounds, a few lucky genes would make most of either mean.
        short = {"n_estimators": 300, "n_candidates": 10, "max_features": 2, "n_iter": 0}
        model = PREDICTORS[kind](blend=None, random_state=0, **short, **params)
        eta = model.fit(table, outcome(kind, LATENT)).eta_
        return eta[DRIVEN].mean() / eta[NOISE].mean()

    assert advantage(X, covariates=COVARIATES) < 3.3 < advantage(X.drop(columns=COVARIATES))


@pytest.mark.parametrize("kind", PREDICTORS)
def test_they_improve_the_model_and_are_never_drawn(kind):
    y = outcome(kind, LATENT)
    model = PREDICTORS[kind](covariates=COVARIATES, **SMALL).fit(X, y)
    naive = PREDICTORS[kind](**SMALL).fit(X.drop(columns=COVARIATES), y)
    assert model.ranking_table().feature.iloc[0] == "g0"
    assert not set(COVARIATES) & set(model.ranking_table().feature)
    assert max(subspace.max() for subspace in model.subspaces_) < 81
    metrics, truth = model.history_[-1].metrics, outcome(kind, NEW_LATENT)
    assert metrics["oob_error"] < metrics["covariates_error"]
    assert model.score(NEW, truth) > naive.score(NEW.drop(columns=COVARIATES), truth)


@pytest.mark.parametrize("kind", PREDICTORS)
def test_the_selector_names_only_the_gene_that_matters(kind):
    task = "counts" if kind == "counts" else "auto"
    selector = rase.RaSESelector(fdr=0.01, covariates=COVARIATES, task=task, **SMALL)
    assert selector.fit(X, outcome(kind, LATENT)).get_feature_names_out().tolist() == ["g0"]


def design(frame, genes):
    dummies = pd.get_dummies(frame.batch).astype(float)
    return np.column_stack([frame.iloc[:, genes], dummies, frame.age])


def test_a_linear_member_is_least_squares_on_its_genes_and_the_covariates():
    model = rase.RaSERegressor("linear", covariates=COVARIATES, max_features=1, **SMALL)
    predictions = model.fit(X, LATENT).member_predictions(NEW)
    for genes, ours in zip(model.subspaces_, predictions, strict=True):
        assert len(genes) == 1
        oracle = LinearRegression().fit(design(X, genes), LATENT)
        np.testing.assert_allclose(ours, oracle.predict(design(NEW, genes)), atol=1e-8)
    alone = LinearRegression().fit(design(X, []), LATENT).predict(design(X, []))
    error = model.history_[-1].metrics["covariates_error"]
    assert error == pytest.approx(np.mean((alone - LATENT) ** 2), rel=0.12)


@pytest.mark.parametrize("n_landmarks", [50, 1000])
def test_the_dense_part_does_not_shrink_them(n_landmarks):
    ridge = KernelRidge(penalty=1e9, n_landmarks=n_landmarks)
    model = rase.RaSERegressor(ridge, covariates=COVARIATES, **SMALL | {"n_candidates": 1})
    oracle = LinearRegression().fit(design(X, []), LATENT)
    np.testing.assert_allclose(
        model.fit(X, LATENT).predict(NEW), oracle.predict(design(NEW, [])), atol=1e-5
    )


def test_their_units_their_gaps_and_wild_cells_hardly_matter():
    def score(frame):
        model = rase.RaSERegressor(covariates=COVARIATES, **SMALL).fit(frame, LATENT)
        return model.score(
            NEW.assign(age=NEW.age * frame.age.median() / X.age.median()), NEW_LATENT
        )

    messy = X.mask(np.random.default_rng(0).random(X.shape) < 0.02)
    messy.loc[3, ["age", "g5"]] = 1e9
    assert score(X.assign(age=X.age * 365)) == pytest.approx(score(X), abs=1e-4)
    assert score(messy) > score(X) - 0.05


def test_a_users_learner_and_criterion_see_them_in_every_subspace():
    def criterion(candidates):
        names = candidates.data.feature_names
        for subspace, size in zip(candidates.batch, candidates.sizes, strict=True):
            assert names[subspace].tolist()[size:] == ["batch", "age", "batch", "batch"]
        return rase.criteria.Validation()(candidates)

    model = rase.RaSEClassifier(LogisticRegression(), covariates=COVARIATES, criterion=criterion)
    model.set_params(n_estimators=5, n_candidates=3, n_iter=0)
    model.fit(X, LATENT > 0, X_val=NEW, y_val=NEW_LATENT > 0)
    validation_error = model.history_[-1].metrics["validation_error"]
    assert validation_error == pytest.approx(1 - model.score(NEW, NEW_LATENT > 0))
    assert validation_error < 0.25


def test_the_screener_never_keeps_them_and_takes_positions():
    matrix = X.assign(batch=X.batch == "A").to_numpy(float)
    screener = rase.RaSEScreener(covariates=[81, 82], n_features_to_select=500, **SMALL)
    assert screener.fit(matrix, LATENT).get_support(True).tolist() == list(range(81))


def test_a_model_is_saved_with_them(tmp_path):
    model = rase.RaSEClassifier(covariates=COVARIATES, **SMALL).fit(X, LATENT > 0)
    rase.save(model, tmp_path / "model.rase")
    loaded = rase.load(tmp_path / "model.rase")
    np.testing.assert_array_equal(loaded.predict_proba(NEW), model.predict_proba(NEW))
    pd.testing.assert_frame_equal(loaded.ranking_table(), model.ranking_table())


@pytest.mark.parametrize(
    ("frame", "covariates", "message"),
    [
        (X, ["sex"], "X has no feature 'sex'. In covariates"),
        (X[["age"]].assign(months=12 * X.age), "age", "no feature that varies beyond"),
    ],
)
def test_wrong_ones_are_refused(frame, covariates, message):
    with pytest.raises(ValueError, match=message):
        rase.RaSERegressor(covariates=covariates).fit(frame, LATENT)

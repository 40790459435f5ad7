"""Categorical and text columns."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

import rase_plugins as rase

SMALL = {"n_estimators": 15, "n_candidates": 20, "n_iter": 1, "random_state": 0}
SITES = np.array(["Oslo", "Lima", "Pune", "Graz", "Kobe", "Cork"])


def study(seed=0, n_rows=240):
    """The sites' effects follow no order of their codes. Smoking and the dose matter too."""
    rng = np.random.default_rng(seed)
    site = rng.choice(6, n_rows, p=[0.35, 0.25, 0.15, 0.1, 0.08, 0.07])
    X = pd.DataFrame(rng.normal(size=(n_rows, 6))).add_prefix("g")
    X = X.assign(site=SITES[site], smokes=rng.choice(["no", "yes"], n_rows, p=[0.7, 0.3]))
    X["ward"] = rng.choice(list("pqrstuvw"), n_rows)
    mean = np.array([0, 1, -1, 0, 4, -1])[site] + 1.5 * (X.smokes == "yes") + X.g0
    return X, (mean + 0.5 * rng.normal(size=n_rows)).to_numpy()


(X, Y), (NEW, TRUTH) = study(), study(1)


@pytest.fixture(scope="module")
def model():
    return rase.RaSERegressor(**SMALL).fit(X, Y)


def test_each_is_one_feature_under_its_own_name(model):
    assert model.eta_.shape == (9,)
    ranks = model.ranking_table().set_index("feature")["rank"]  # noise may tie with them
    assert ranks[["site", "smokes", "g0"]].max() <= 3
    assert model.score(NEW, TRUTH) > 0.85
    assert model.categories_[7].tolist() == ["no", "yes"]
    table = rase.RaSESelector(fdr=0.01, **SMALL).fit(X, Y).selection_table().set_index("feature")
    assert table.direction.to_dict() == {
        "g0": "positive",
        "site": "Kobe: positive",
        "smokes": "yes: positive",
    }


def test_a_member_is_least_squares_on_the_indicators():
    model = rase.RaSERegressor("linear", max_features=2, **SMALL).fit(X, Y)
    for features, ours in zip(model.subspaces_, model.member_predictions(NEW), strict=True):
        train, new = (pd.get_dummies(frame.iloc[:, features]) for frame in (X, NEW))
        np.testing.assert_allclose(ours, LinearRegression().fit(train, Y).predict(new), atol=1e-8)


def as_codes(frame):
    return frame.assign(
        site=pd.Categorical(frame.site.map(dict(zip(SITES, range(6), strict=True))))
    )


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame.astype({"site": "category", "smokes": object}),
        as_codes,
        pl.from_pandas,
        lambda frame: pl.from_pandas(frame).cast({"site": pl.Categorical}),
        pa.Table.from_pandas,
    ],
    ids=["category", "integer levels", "polars text", "polars categorical", "pyarrow"],
)
def test_every_form_gives_the_same_model(model, convert):
    given = convert(X)
    before = repr(given)
    np.testing.assert_allclose(
        rase.RaSERegressor(**SMALL).fit(given, Y).predict(convert(NEW)), model.predict(NEW)
    )
    assert repr(given) == before


def test_integer_levels_are_known_again_without_their_dtype():
    model = rase.RaSERegressor(**SMALL).fit(as_codes(X), Y)
    expected = model.predict(as_codes(NEW))
    np.testing.assert_array_equal(model.predict(as_codes(NEW).astype({"site": float})), expected)


def test_an_unseen_level_counts_as_a_gap_and_that_as_the_commonest():
    model = rase.RaSERegressor("linear", **SMALL).fit(X, Y)
    unseen, gap, commonest = (model.predict(NEW.assign(site=s)) for s in ("Riga", None, "Oslo"))
    np.testing.assert_array_equal(unseen, gap)
    np.testing.assert_array_equal(unseen, commonest)


def test_a_selector_hands_on_the_levels_as_they_came(tmp_path):
    selector = rase.RaSESelector(**SMALL).fit(X, Y)
    np.testing.assert_array_equal(selector.transform(NEW), NEW[["g0", "site", "smokes"]])
    pipeline = make_pipeline(selector.set_output(transform="pandas"), rase.RaSERegressor(**SMALL))
    assert pipeline.fit(X, Y).score(NEW, TRUTH) > 0.85


def test_a_model_is_saved_with_its_levels(tmp_path):
    binned = X.assign(g1=pd.cut(X.g1, 3))
    model = rase.RaSEClassifier(**SMALL).fit(binned, Y > 0)
    rase.save(model, tmp_path / "model.rase")
    loaded = rase.load(tmp_path / "model.rase")
    np.testing.assert_array_equal(loaded.predict_proba(binned), model.predict_proba(binned))


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([f"P{i}" for i in range(240)], "looks like IDs in the columns 'extra'"),
        (pd.Categorical(np.arange(240) // 2), "looks like IDs in the columns 'extra'"),
        ([*map(str, np.arange(239) % 30), "n.d."], "'extra' of X holds numbers, .* 'n.d.'"),
    ],
)
def test_ids_and_numbers_with_stray_text_are_refused_by_name(column, message):
    with pytest.raises(ValueError, match=message):
        rase.RaSERegressor(**SMALL).fit(X.assign(extra=column), Y)


def test_columns_in_another_order_are_refused(model):
    with pytest.raises(ValueError, match="same order"):
        model.predict(NEW.iloc[:, ::-1])

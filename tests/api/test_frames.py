"""Frames of every library give what their numbers give, under their own names."""

import datetime
from decimal import Decimal

import anndata
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    check_set_output_transform_pandas,
    check_set_output_transform_polars,
    check_transformer_get_feature_names_out_pandas,
)

import rase_plugins as rase
from rase_core.naming import column_positions
from rase_plugins._inputs.features import check_features
from rase_plugins._inputs.labels import check_same_order, check_target
from rase_plugins.sampling import Hierarchical

SMALL = {"n_estimators": 10, "n_candidates": 10, "n_iter": 0, "random_state": 0, "tracking": False}
Y = np.arange(40) % 2
X = np.random.default_rng(0).normal(size=(40, 4)) + np.outer(Y, [0, 0, 5, 0])
ROWS = [f"s{i}" for i in range(40)]
GENES = ["BRCA1", "EGFR", "TP53", "MYC"]
ENTREZ = [672, 1956, 7157, 4609]
FRAME = pd.DataFrame(X, ROWS, GENES)


def classifier(**params):
    return rase.RaSEClassifier("lda", **SMALL | params)


def screener(learner="lda"):
    return rase.RaSEScreener(learner, n_features_to_select=1, **SMALL)


def read(table, **options):
    return check_features(BaseEstimator(), table, reset=True, **options)


def annotated(matrix=X):
    return anndata.AnnData(matrix, pd.DataFrame({"y": Y}, ROWS), pd.DataFrame(index=GENES))


@pytest.mark.parametrize("table", [FRAME, annotated()], ids=["pandas", "anndata"])
@pytest.mark.parametrize("name", ["y", "sample_weight", "groups"])
def test_the_same_index_in_another_order_is_refused(table, name):
    arguments = {"y": Y, name: pd.Series(Y + 1, ROWS).sort_index()}
    with pytest.raises(ValueError, match=rf"same index in different orders.*{name}\.loc"):
        classifier().fit(table, **arguments)


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(40),
        pd.Index(np.arange(40) // 2),
        pd.Index([np.nan, *range(39)]),
        pd.date_range("2020", periods=40),
        pd.CategoricalIndex(ROWS),
        pd.MultiIndex.from_product([range(20), ["a", "b"]]),
    ],
)
def test_any_kind_of_index_is_compared(index):
    table, y = pd.DataFrame(X, index), pd.DataFrame(Y, index)
    check_same_order(table, y=y)
    with pytest.raises(ValueError, match="X and y hold the same index"):
        check_same_order(table, y=y[::-1])
    with pytest.raises(ValueError, match="y and groups hold the same index"):
        check_same_order(X, y=y, groups=y[::-1])


def test_anndata_is_compared_with_the_index_that_it_turned_into_text():
    with pytest.raises(ValueError, match="obs_names"):
        check_same_order(anndata.AnnData(X), y=pd.Series(Y)[::-1])


def test_other_indexes_are_paired_by_position():
    assert classifier().fit(FRAME, pd.Series(Y)).score(FRAME, pd.Series(Y, range(1, 41))) > 0.9


@pytest.mark.parametrize("model", [classifier(), rase.RaSERegressor(**SMALL)])
def test_score_checks_its_rows(model):
    model.fit(FRAME, Y)
    with pytest.raises(ValueError, match="different orders"):
        model.score(FRAME, pd.Series(Y, ROWS).sort_index())
    with pytest.raises(ValueError, match="missing"):
        model.score(FRAME, [None, *Y[1:]])


@pytest.mark.parametrize(
    ("columns", "signal"),
    [
        (ENTREZ, "7157"),
        (pd.RangeIndex(1, 5), "3"),
        ([3, 2, 1, 0], "1"),
        ([400.0, 400.5, 401.5, 402.0], "401.5"),
        (["age", 672, 7157, ("a", 1)], "7157"),
        (pd.MultiIndex.from_product([["dna", "rna"], [7157, 672]]), "('rna', 7157)"),
    ],
)
def test_any_labels_are_kept_shown_and_checked(columns, signal, tmp_path):
    table = pd.DataFrame(X, ROWS, columns)
    rase.save(classifier().fit(table, Y), tmp_path / "model")
    model = rase.load(tmp_path / "model")
    assert model.ranking_table().feature.iloc[0] == model.record_.feature_names[2] == signal
    assert model.score(table, Y) > 0.9
    selector = screener().set_output(transform="pandas").fit(table, Y)
    assert selector.get_feature_names_out(table.columns).tolist() == [signal]
    pd.testing.assert_frame_equal(selector.transform(table), pd.DataFrame({signal: X[:, 2]}, ROWS))
    for method in (model.predict, selector.transform):
        with pytest.raises(ValueError, match="same order"):
            method(table.iloc[:, ::-1])
        with pytest.raises(ValueError, match="unseen at fit time"):
            method(table.set_axis(range(10, 14), axis=1))


@pytest.mark.filterwarnings("error")
def test_the_default_columns_are_no_names_but_keep_their_order():
    model = classifier().fit(pd.DataFrame(X), Y)
    assert not hasattr(model, "feature_names_in_")
    assert model.ranking_table().feature.iloc[0] == "x2"
    np.testing.assert_array_equal(model.predict(X), model.predict(pd.DataFrame(X)))
    with pytest.raises(ValueError, match="same order"):
        model.predict(pd.DataFrame(X).iloc[:, ::-1])
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        model.fit(FRAME, Y).predict(pd.DataFrame(X))


@pytest.mark.parametrize("columns", [[7, 7, 8, 9], [7, "7", 8, 9]])
def test_repeated_names_are_refused(columns):
    with pytest.raises(ValueError, match="several columns named '7'"):
        read(pd.DataFrame(X, columns=columns))


def test_integer_names_pass_through_a_column_transformer():
    steps = ColumnTransformer([("genes", screener(), [1, 2])])
    steps.fit(pd.DataFrame(X, columns=ENTREZ), Y)
    assert steps.get_feature_names_out().tolist() == ["genes__7157"]


@pytest.mark.parametrize(
    "check",
    [
        check_dataframe_column_names_consistency,
        check_set_output_transform_pandas,
        check_set_output_transform_polars,
        check_transformer_get_feature_names_out_pandas,
    ],
)
@pytest.mark.filterwarnings("ignore:X .* feature names")
def test_scikit_learns_checks_of_frames(check):
    check("RaSEScreener", screener())


@pytest.mark.parametrize(
    ("distribution", "position"),
    [
        (Hierarchical(required=[1956]), 1),
        (Hierarchical(required=["1956"]), 1),
        (Hierarchical(required=[3]), 3),
        (Hierarchical({1956: 0, 7157: 0, 4609: 0}), 0),
        (Hierarchical(pd.Series([1, 0, 0, 0], ENTREZ[::-1])), 3),
    ],
)
def test_a_distribution_takes_integer_names(distribution, position):
    model = classifier(distribution=distribution).fit(pd.DataFrame(X, columns=ENTREZ), Y)
    assert model.eta_[position] == 1


def test_an_integer_is_resolved_only_where_it_has_one_meaning():
    def positions(columns):
        names = np.array(["1", "7157", "2", "('rna', 5)"], object)
        return column_positions(columns, names, 4, "required").tolist()

    assert positions([1, np.int64(7157)]) == [0, 1]
    assert positions(["1", 2, 3, ("rna", np.int64(5))]) == [0, 2, 3, 3]
    for doubtful in (1, [0, 7157]):
        with pytest.raises(ValueError, match=r"required are ambiguous.*as text"):
            positions(doubtful)
    for unknown in (4, -1, "TP53", True):
        with pytest.raises(ValueError, match="X has no feature"):
            positions(unknown)


@pytest.mark.parametrize(
    "labels",
    [
        *(kind(["a", gap, "b"]) for kind in (list, tuple) for gap in (np.nan, None, pd.NA, pd.NaT)),
        [["a"], [np.nan], ["b"]],
        [True, np.nan, False],
        np.array(["a", np.nan, "b"], object),
        np.ma.array(["a", "a", "b"], mask=[0, 1, 0]),
        np.ma.array([0, 0, 1], mask=[0, 1, 0]),
        pd.Categorical([1, None, 2]),
        pd.Series(["a", None, "b"], dtype="category"),
        pd.array([True, None, False]),
        pl.Series(["a", None, "b"], dtype=pl.Categorical),
        pl.Series([1, None, 2]),
        pa.array(["a", None, "b"]),
        pa.chunked_array([["a", None], ["b"]]).dictionary_encode(),
    ],
)
@pytest.mark.filterwarnings("ignore:A column-vector")
def test_a_missing_label_is_no_class(labels):
    with pytest.raises(ValueError, match=r"missing \(NaN\) in the rows 1\."):
        check_target(labels, 3)


def test_a_missing_label_in_numpys_own_text():
    with pytest.raises(ValueError, match="missing"):
        check_target(np.array(["a", None], np.dtypes.StringDType(na_object=None)), 2)


@pytest.mark.parametrize("kind", [list, tuple, pd.Categorical, pd.array, pl.Series, pa.array])
@pytest.mark.parametrize("labels", [["ill", "well"], [3, 7], [False, True]])
def test_labels_keep_their_type(kind, labels):
    values = check_target(kind(labels), 2).tolist()
    assert (values, type(values[0])) == (labels, type(labels[0]))


def test_dates_may_be_groups_but_not_a_response():
    days = pd.to_timedelta(np.arange(40) // 4, "D")
    assert classifier().fit(X, Y, groups=days + pd.Timestamp("2020")).score(X, Y) > 0.9
    with pytest.raises(ValueError, match="y holds dates"):
        rase.RaSERegressor(**SMALL).fit(X, days)


DAYS = pd.date_range("2020", periods=2)
TIMES = [DAYS.date, DAYS.time, DAYS.to_pydatetime(), [datetime.timedelta(1), None]]


@pytest.mark.parametrize(
    "table",
    [
        *(
            kind({"age": [1, 2], "visit": list(times)})
            for kind in (pd.DataFrame, pl.DataFrame, pa.table)
            for times in TIMES
        ),
        *(
            pd.DataFrame({"age": [1, 2], "visit": times})
            for times in (
                DAYS.tz_localize("UTC"),
                DAYS.to_period("D"),
                pd.Categorical(DAYS),
                pd.interval_range(0, 2),
                pd.cut([1, 2], 2),
                pd.Series([np.timedelta64(1, "ns"), 2.0], dtype=object),
                pd.array(DAYS.date, pd.ArrowDtype(pa.date32())),
            )
        ),
        pa.table({"age": [1, 2], "visit": [pa.MonthDayNano([1, 0, 0])] * 2}),
        pl.DataFrame({"age": [1, 2], "visit": [{"day": 1, "hour": 2}] * 2}),
        pl.DataFrame({"age": [1, 2], "visit": [[1], [2, 3]]}),
    ],
)
def test_times_are_refused_by_name(table):
    with pytest.raises(ValueError, match=r"dates .* columns 'visit'\."):
        read(table)


@pytest.mark.parametrize("dtype", ["M8[ns]", "M8[D]", "m8[ns]"])
def test_arrays_of_times_are_refused(dtype):
    times = np.eye(2, dtype=int).astype(dtype)
    for array in (times, np.ma.array(times, mask=np.eye(2))):
        with pytest.raises(ValueError, match=r"dates .* columns 0, 1\."):
            read(array)


GAPS = {"a": [1, None, 3], "b": [0.5, 1.5, 2.5], "c": [True, False, None]}
FILLED = np.array([[1, 0.5, 1], [np.nan, 1.5, 0], [3, 2.5, np.nan]])


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame(GAPS),
        pd.DataFrame(GAPS).convert_dtypes(),
        pd.DataFrame(GAPS).convert_dtypes(dtype_backend="pyarrow"),
        pd.DataFrame(GAPS).convert_dtypes().to_numpy(),
        pd.DataFrame(GAPS).astype({"a": "category"}),
        *(pd.DataFrame(FILLED).astype(pd.SparseDtype(float, fill)) for fill in (0, 1, np.nan)),
        pl.DataFrame(GAPS),
        pl.DataFrame(GAPS).cast({"a": pl.Int128, "b": pl.Decimal(4, 1)}),
        pa.table(GAPS),
        pa.record_batch(GAPS | {"b": [Decimal(b) for b in GAPS["b"]]}),
        np.ma.array(np.nan_to_num(FILLED, nan=np.inf), mask=np.isnan(FILLED)),
        list(zip(*GAPS.values(), strict=True)),
        sparse.csc_array(FILLED),
    ],
)
def test_whatever_is_missing_becomes_nan(table):
    np.testing.assert_array_equal(read(table), FILLED, strict=True)
    with pytest.raises(ValueError, match=r"NaN in the columns (0, 2|'a', 'c'), and 'terms'"):
        read(table, refusers=["terms"])


def test_the_screener_passes_nan_on_and_names_infinity():
    table = FRAME.astype("Float64").mask(np.eye(40, 4, dtype=bool))
    selector = screener("xgboost").set_params(n_estimators=3).fit(table, Y)
    expected = table.to_numpy(float, na_value=np.nan)[:, selector.get_support()]
    np.testing.assert_array_equal(selector.transform(table), expected)
    with pytest.raises(ValueError, match="infinity in the columns 'MYC'"):
        selector.transform(FRAME.assign(MYC=np.inf))


@pytest.mark.parametrize("kind", [np.array, sparse.csr_matrix, sparse.csc_array])
@pytest.mark.parametrize("rows", [slice(None), slice(5, 35)])
@pytest.mark.filterwarnings("error")
def test_anndata_is_a_frame(kind, rows):
    cells, table = annotated(kind(X))[rows], FRAME[rows]
    model = classifier().fit(cells, cells.obs["y"])
    assert model.feature_names_in_.tolist() == GENES
    expected = classifier().fit(table, Y[rows]).predict_proba(table)
    np.testing.assert_array_equal(model.predict_proba(cells), expected)
    with pytest.raises(ValueError, match="same order"):
        model.predict(cells[:, ::-1])
    selector = screener()
    assert sparse.issparse(selector.fit_transform(cells, Y[rows])) == sparse.issparse(cells.X)
    selected = selector.set_output(transform="pandas").transform(cells)
    pd.testing.assert_frame_equal(selected, table[["TP53"]], check_index_type=False)


@pytest.mark.parametrize("kind", [np.array, sparse.csr_matrix])
def test_anndata_may_be_backed_by_a_file(kind, tmp_path):
    written = anndata.AnnData(kind(X))
    written.write_h5ad(tmp_path / "cells.h5ad")
    cells = anndata.read_h5ad(tmp_path / "cells.h5ad", backed="r")
    np.testing.assert_array_equal(read(cells), X)
    assert cells.file.is_open

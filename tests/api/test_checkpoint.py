"""A fit that was stopped goes on to the same model."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import rase_plugins as rase

SMALL = {"n_estimators": 10, "n_candidates": 10, "random_state": 0}


class Interrupter:
    """Counts the contests, and presses Ctrl-C after some."""

    def __init__(self, after=np.inf):
        self.after, self.done = after, 0

    @rase.hookimpl
    def rase_progress(self, done):
        self.done = done
        if done > self.after:
            raise KeyboardInterrupt


@pytest.mark.parametrize("share", [0.05, 0.5, 0.95])
@pytest.mark.parametrize("kind", [rase.RaSEClassifier, rase.RaSERegressor, rase.RaSEScreener])
def test_after_an_interrupt(two_classes, tmp_path, kind, share):
    X, y, new, _ = two_classes
    whole, rest = Interrupter(), Interrupter()
    expected = kind(plugins=[whole], **SMALL).fit(X, y)
    model = kind(checkpoint=tmp_path / "fit", plugins=[Interrupter(share * whole.done)], **SMALL)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    model = clone(model).set_params(plugins=None)
    model.set_params(plugins=[rest]).fit(X, y)
    assert rest.done <= (1 - share) * whole.done + 20  # at most a round of 4 x 5 contests again
    assert [r.metrics for r in model.history_] == [r.metrics for r in expected.history_]
    assert model.ranking_table().equals(expected.ranking_table())
    method = "transform" if kind is rase.RaSEScreener else "predict"
    np.testing.assert_array_equal(getattr(model, method)(new), getattr(expected, method)(new))


def test_counts_with_an_exposure_go_on_after_an_interrupt(two_classes, tmp_path):
    X, y, new, _ = two_classes
    rows = {"X": X, "y": np.arange(120) % 3 + 4 * y, "exposure": 1.0 + np.arange(120) % 4}
    whole, rest = Interrupter(), Interrupter()
    expected = rase.RaSERegressor("poisson", n_iter=2, plugins=[whole], **SMALL).fit(**rows)
    model = clone(expected).set_params(checkpoint=tmp_path / "fit")
    with pytest.raises(KeyboardInterrupt):
        model.set_params(plugins=[Interrupter(whole.done / 2)]).fit(**rows)
    model.set_params(plugins=[rest]).fit(**rows)
    assert 0 < rest.done < whole.done
    assert [r.metrics for r in model.history_] == [r.metrics for r in expected.history_]
    np.testing.assert_array_equal(model.predict(new), expected.predict(new))


def test_another_fit_is_refused_by_name_and_the_file_is_kept(two_classes, tmp_path):
    X, y, *_ = two_classes
    model = rase.RaSEClassifier("lda", n_iter=1, checkpoint=tmp_path / "fit", **SMALL).fit(X, y)
    before = (tmp_path / "fit").read_bytes()
    for name, value in {"criterion": "bic", "n_iter": 2, "random_state": 1}.items():
        with pytest.raises(ValueError, match=f"of another fit: {name} changed"):
            clone(model).set_params(**{name: value}).fit(X, y)
    for more in ({"y": 1 - y}, {"sample_weight": 1 + y}, {"X_val": X, "y_val": y}):
        with pytest.raises(ValueError, match="the data changed"):
            model.fit(**{"X": X, "y": y} | more)
    assert (tmp_path / "fit").read_bytes() == before


def test_the_same_numbers_with_another_meaning_are_other_data(two_classes, tmp_path):
    X = pd.DataFrame(two_classes[0]).add_prefix("gene ").assign(site=np.repeat([0, 1, 2], 40))
    counts, exposure = np.arange(120) % 5, 1.0 + two_classes[1]
    model = rase.RaSERegressor("poisson", n_iter=0, checkpoint=tmp_path / "fit", **SMALL)
    model.fit(X, counts, exposure=exposure)
    with pytest.raises(ValueError, match="the data changed"):
        model.fit(X, 64 * counts, exposure=64 * exposure)  # the same rates, from more evidence
    with pytest.raises(ValueError, match="the data changed"):
        model.fit(X.astype({"site": "category"}), counts, exposure=exposure)


def test_some_other_file_is_not_overwritten(two_classes, tmp_path):
    (path := tmp_path / "results.csv").write_text("precious")
    with pytest.raises(ValueError, match=r"results\.csv"):
        rase.RaSEClassifier("lda", checkpoint=path, **SMALL).fit(*two_classes[:2])
    assert path.read_text() == "precious"

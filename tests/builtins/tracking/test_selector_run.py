import numpy as np
from tracking_support import SMALL, X, history, runs_in, table, y

import rase_plugins as rase


def test_a_selector_logs_one_run_that_can_be_repeated(store):
    selector = rase.RaSESelector(fdr=0.2, **SMALL).fit(X, y)
    (run,) = runs_in(store)
    assert (run.data.params["fdr"], run.data.params["winners_only"]) == ("0.2", "False")
    assert history(selector.run_id_, "n_selected", store) == [(1, selector.get_support().sum())]
    logged = table(selector.run_id_, "tables/q_values.csv", store)
    assert list(logged.feature) == list(X.columns[logged.column])
    assert logged.q_value[0] == selector.q_values_.min()
    assert set(logged.column) >= set(selector.get_support(indices=True))
    np.testing.assert_allclose(logged.q_value, selector.q_values_[logged.column])
    again = rase.from_run(selector.run_id_, tracking=False).fit(X, y)
    np.testing.assert_array_equal(again.q_values_, selector.q_values_)

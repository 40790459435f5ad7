"""Checks y, and whatever else has one value for each row."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d

from rase_core.arrays import Array
from rase_plugins._inputs.features import listed


def check_target(y: Any, n_rows: int, name: str = "y") -> Array:
    """Return one value for each row, none missing."""
    if y is None:
        raise ValueError("RaSE requires y to be passed, but the target y is None.")
    # scikit-learn would turn pandas' nullable integers into floats.
    values = column_or_1d(
        y.to_numpy() if isinstance(y, pd.Series) else y, warn=True, input_name=name
    )
    if len(values) != n_rows:
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {n_rows} rows, but {name} has "
            f"{len(values)}. Give one value for each row."
        )
    if (missing := np.flatnonzero(pd.isna(values))).size:
        raise ValueError(
            f"{name} is missing (NaN) in the rows {listed(missing.tolist())}. Drop those rows."
        )
    if values.dtype == object:
        is_text = {isinstance(value, str) for value in values}
        if len(is_text) > 1:
            raise ValueError(f"{name} mixes text and numbers. Make it all one or the other.")
        values = values if True in is_text else np.array(values.tolist())
    if values.dtype.kind == "f" and np.isinf(values).any():
        raise ValueError(f"{name} contains infinity. Drop those rows.")
    return values

"""A plugin for spectra, whose neighbouring columns belong together and are nearly collinear.

Install this folder with pip, and the names work with no import:

    RaSEClassifier("ridge", distribution="windows")
"""

import numpy as np
from sklearn.linear_model import RidgeClassifier

import rase_plugins as rase


def windows(rng, count, context):
    """Draw runs of neighbouring columns, around those that won the last round."""
    n_features = context.data.n_features
    weights = np.full(n_features, 0.1 / n_features)
    if context.eta is not None:
        weights += context.eta
    sizes = rng.integers(1, context.max_size + 1, count)
    anchors = rng.choice(n_features, count, p=weights / weights.sum())
    starts = np.clip(anchors - rng.integers(sizes), 0, n_features - sizes)
    return [np.arange(start, start + size) for start, size in zip(starts, sizes, strict=True)]


@rase.hookimpl
def rase_learners():
    return {"ridge": RidgeClassifier()}


@rase.hookimpl
def rase_distributions():
    return {"windows": windows}

"""What each of the defaults' mechanisms is worth: the loss with it taken out, on tuning data."""

import argparse
import re

import harness
import numpy as np
import pandas as pd
import problems
from sklearn.base import clone, is_classifier

import rase_plugins as rase

# data, n, replicates
PROBLEMS = [
    ("M3", 200, 8),
    ("Ex5", 200, 4),
    ("madelon", 200, 8),
    ("mice", 200, 4),
    ("west", 39, 20),
    ("gravier", 134, 8),
    ("pcmac", 200, 4),
    ("wheat", 200, 4),
]


def variants(model):
    """Return the parameters that take each mechanism out of a fitted default."""
    spec = model.record_.spec["blend"]
    blend = [rase.learners.KernelRidge().set_params(**plain(part["params"])) for part in spec]
    return {
        "default": {},
        "no blend": {"blend": None},
        **{
            f"no ridge with emphasis {emphasis}": {
                "blend": [part for part in blend if part.emphasis != emphasis]
            }
            for emphasis in (None, "association", "eta")
        },
        "no guided draws": {"distribution": "hierarchical" if is_classifier(model) else "evolving"},
        "no stacking": {"stacking": False},
        "no iterations": {"n_iter": 0},
    }


def plain(params):
    return {k: float(v["float"]) if isinstance(v, dict) else v for k, v in params.items()}


def losses(data, n_rows, folder, seed):
    """Return each variant's 100 x Brier score, or 100 (1 - R^2)."""
    X, new, y, truth = problems.split(data, n_rows, seed, folder)
    kind = rase.RaSERegressor if data in problems.NUMERIC else rase.RaSEClassifier
    default, scores = kind(random_state=seed, **harness.QUIET).fit(X, y), {}
    for name, params in variants(default).items():
        model = clone(default).set_params(**params).fit(X, y) if params else default
        if is_classifier(model):
            errors = model.predict_proba(new) - (truth[:, None] == model.classes_)
            scores[name] = 50 * np.mean((errors**2).sum(axis=1))
        else:
            scores[name] = 100 * (1 - model.score(new, truth))
    return scores


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    problems.add_data_option(parser, required=True)
    harness.add_options(parser)
    options = parser.parse_args()
    table = {}
    for data, n_rows, count in PROBLEMS:
        if re.search(options.only, data):
            seeds = harness.seeds(count, options, harness.FIRST_SEED)
            found = harness.replicate(losses, (data, n_rows, options.data), seeds, options)
            table[data] = pd.DataFrame(list(found)).mean()
    harness.report("Ablation", pd.DataFrame(table).reset_index(names="variant"))

"""The spread of the ten leading features' eta between seeds, over the error that a fit states."""

import argparse

import harness
import numpy as np
import pandas as pd
import problems

import rase_plugins as rase


def eta_and_error(kind, name, folder, seed):
    model = getattr(rase, kind)(random_state=seed, **harness.QUIET)
    model.fit(*problems.load(name, folder))
    return model.eta_, model.eta_standard_error_


def ratio(kind, name, options):
    seeds = harness.seeds(10, options, harness.FIRST_SEED)
    found = harness.replicate(eta_and_error, (kind, name, options.data), seeds, options)
    eta, stated = found[:, :, np.argsort(-found[:, 0].mean(axis=0))[:10]].transpose(1, 0, 2)
    return np.sqrt(eta.var(axis=0, ddof=1).mean() / np.mean(stated**2))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    problems.add_data_option(parser, required=True)
    harness.add_options(parser)
    options = parser.parse_args()
    rows = [
        {"estimator": kind}
        | {name: ratio(kind, name, options) for name in ("gravier", "tox", "colon")}
        for kind in ("RaSEClassifier", "RaSEScreener")
    ]
    harness.report("Spread of eta over its stated error", pd.DataFrame(rows))

"""
Watching a fit
==============

An observer is a plugin that is told when a fit starts, when each round ends and when the fit ends.
This one prints how far eta moves in each round.
"""

import matplotlib.pyplot as plt
import numpy as np

import rase_plugins as rase


class Convergence:
    @rase.hookimpl
    def rase_fit_start(self, run):
        # State kept in the run belongs to this fit, even if others share the observer.
        run.notes["last_eta"] = np.zeros(run.record.n_features)
        print(f"{run.record.estimator} on {run.record.n_samples} x {run.record.n_features}")

    @rase.hookimpl
    def rase_round_end(self, run, result):
        moved = np.abs(result.eta - run.notes["last_eta"]).max()
        run.notes["last_eta"] = result.eta
        top = np.argsort(-result.eta)[:3]
        print(f"round {result.iteration}: top features {top}, eta moved by up to {moved:.2f}")

    @rase.hookimpl
    def rase_fit_end(self, error):
        print("finished" if error is None else f"failed: {error!r}")


X, y, _ = rase.datasets.make_sparse_lda(200, n_features=100, random_state=0)
model = rase.RaSEClassifier(
    "lda", n_estimators=50, n_candidates=100, n_iter=3, plugins=[Convergence()], random_state=0
).fit(X, y)

rase.plotting.EtaDisplay.from_estimator(model, n_features=3)
plt.show()

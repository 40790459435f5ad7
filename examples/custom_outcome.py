"""
An outcome of your own
======================

A subclass of ``Target`` adds a kind of outcome. This one is a fraction, such as tumour purity,
whose predictions stay between 0 and 1 even for extreme rows. The data are simulated.
"""

from dataclasses import dataclass

import matplotlib.pyplot as plt
import numpy as np
from scipy.special import expit

import rase_plugins as rase


@dataclass(frozen=True)
class Fraction(rase.Target):
    task = "fraction"
    special_case_of = "regression"  # so it has that task's learners and defaults
    error_name = "Mean absolute error"

    def encode(self, y, name):
        values = super().encode(y, name)
        if values.min() < 0 or values.max() > 1:
            raise ValueError(f"{name} must lie between 0 and 1.")
        return values

    def votes(self, ask, voting):
        return ask("predict").clip(0, 1)

    def error(self, outputs):
        return float(np.average(abs(outputs.values - outputs.y), weights=outputs.weights))


rase.register_task("fraction", Fraction)

rng = np.random.default_rng(0)
X = rng.normal(size=(150, 40))
y = expit(3 * X[:, 0] - 2 * X[:, 1] + 0.5 * rng.normal(size=150))

model = rase.RaSERegressor(task="fraction", n_estimators=30, random_state=0).fit(X, y)
predictions = model.predict(3 * X)
print(f"Out-of-bag absolute error {model.oob_error_:.3f}")
print(f"Predictions run from {predictions.min():.3f} to {predictions.max():.3f}")

_, ax = plt.subplots(figsize=(5, 3.5), layout="constrained")
ax.scatter(y, model.oob_prediction_, s=12)
ax.set(xlabel="True fraction", ylabel="Out-of-bag prediction")
plt.show()

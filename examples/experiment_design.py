"""
Planning an experiment
======================

We plan 60 runs for 10 factors, each of which can be set between -1 and 1. Runs at the corners are
the most efficient for lines and products, but only runs inside the cube can reveal a square. The
figure shows two of the factors, and the experiment is simulated.
"""

import matplotlib.pyplot as plt
import numpy as np

import rase_plugins as rase
from rase_plugins import designs

rng = np.random.default_rng(0)


def run_experiment(X):
    return X[:, 0] + 2 * X[:, 1] * X[:, 4] + 2 * X[:, 7] ** 2 + rng.normal(0, 0.2, len(X))


print("The true terms are x1 x4 and x7^2.\n")
print("uniform share  D-efficiency  ideal  selected")
_, axes = plt.subplots(1, 4, figsize=(9, 2.8), sharex=True, sharey=True, layout="constrained")
for share, ax in zip((0, 0.2, 0.6, 1), axes, strict=True):
    design = designs.mixed_design(60, 10, share, random_state=0)
    selector = rase.RandomProjectionTermSelector(interaction_only=False, random_state=0)
    selector.fit(design, run_experiment(design))
    selected = ", ".join(selector.summary().query("role == 'selected'").index)
    efficiency, ideal = designs.d_efficiency(design), designs.mixed_design_efficiency(10, share)
    print(f"{share:13.1f}  {efficiency:12.3f}  {ideal:5.3f}  {selected}")
    ax.scatter(design[:, 1], design[:, 7], s=15, alpha=0.5)
    ax.set(title=f"Uniform share {share}", xlabel="x1", aspect="equal")
axes[0].set_ylabel("x7")
plt.show()

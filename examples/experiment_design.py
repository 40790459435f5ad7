"""Plan 60 runs for 10 factors, and see what runs inside the cube cost and what they reveal."""

import numpy as np

import rase_plugins as rase
from rase_plugins import designs

rng = np.random.default_rng(0)


def run_experiment(X):
    return X[:, 0] + 2 * X[:, 1] * X[:, 4] + 2 * X[:, 7] ** 2 + rng.normal(0, 0.2, len(X))


print("The true terms are x1 x4 and x7^2.\n")
print("uniform share  D-efficiency  ideal  selected")
for share in (0, 0.2, 0.6, 1):
    design = designs.mixed_design(60, 10, share, random_state=0)
    selector = rase.RandomProjectionTermSelector(interaction_only=False, random_state=0)
    selector.fit(design, run_experiment(design))
    selected = ", ".join(selector.summary().query("role == 'selected'").index)
    efficiency, ideal = designs.d_efficiency(design), designs.mixed_design_efficiency(10, share)
    print(f"{share:13.1f}  {efficiency:12.3f}  {ideal:5.3f}  {selected}")

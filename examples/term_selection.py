"""
Selecting products of factors
=============================

Three of the 780 products of 40 simulated factors matter, and the term selector finds them from 200
rows. The second part shows why repeated measurements of one run must not count as independent
runs.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import rase_plugins as rase

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.uniform(-1, 1, (1200, 40))).add_prefix("x")
y = X.x0 + 2 * (X.x0 * X.x1 + X.x7 * X.x20 - X.x12 * X.x33) + rng.normal(0, 0.5, len(X))

selector = rase.RandomProjectionTermSelector(random_state=0).fit(X[:200], y[:200])

print(f"{len(selector.selected_terms_)} of {selector.n_candidates_} candidates selected:")
terms = selector.summary().query("role == 'selected'")
print(terms)
print(f"\nR^2 on new rows: {selector.score(X[200:], y[200:]):.2f}")

print("\nThe first tests:")
print(pd.DataFrame(selector.trace_).head(6).to_string(index=False, max_colwidth=24))

# Forty runs, each measured three times. Only one product matters.
runs = X.iloc[:40, :10]
response = 4 * runs.x0 * runs.x1 + rng.normal(0, 1, 40)
rows = runs.index.repeat(3)
measured = response[rows] + rng.normal(0, 0.2, len(rows))

print("\nRuns in triplicate:")
for replicates in ("auto", "independent"):
    selector.set_params(replicates=replicates).fit(runs.loc[rows], measured)
    print(f"replicates={replicates!r}: {selector.n_runs_} runs, {selector.selected_terms_}")

_, ax = plt.subplots(figsize=(6, 2.5), layout="constrained")
ax.barh(terms.index, terms.coefficient, xerr=terms.standard_error)
ax.set_xlabel("Coefficient and its standard error. The true ones are 2, 2 and -2.")
plt.show()

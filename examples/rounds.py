"""
How the rounds find features
============================

Of 300 simulated features, x0 to x3 matter, though x3 says nothing about the outcome on its own.
Each round draws the last round's winning features more often, so the four rise in turn.
"""

import matplotlib.pyplot as plt

import rase_plugins as rase

X, y, signals = rase.datasets.make_hidden_linear_signal(n_features=300, random_state=0)
screener = rase.RaSEScreener("linear", n_candidates=30, n_iter=5, random_state=0).fit(X, y)
print(screener.ranking_table().head(6).to_string(index=False))

rase.plotting.EtaDisplay.from_estimator(screener, n_features=4)
plt.show()

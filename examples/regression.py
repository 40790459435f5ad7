"""
Predicting a number
===================

The simulated response depends on two interactions among 100 features. We compare RaSE with a
random forest, and check that the four true features lead the ranking.
"""

import matplotlib.pyplot as plt
from sklearn.ensemble import RandomForestRegressor

import rase_plugins as rase

X, y, signals = rase.datasets.make_interactions(700, n_features=100, random_state=0)
X_train, X_test, y_train, y_test = X[:200], X[200:], y[:200], y[200:]

model = rase.RaSERegressor(n_estimators=50, random_state=0).fit(X_train, y_train)
forest = RandomForestRegressor(random_state=0).fit(X_train, y_train)

print(
    f"Test R^2: RaSE {model.score(X_test, y_test):.2f}, forest {forest.score(X_test, y_test):.2f}"
)
print(
    "True features:",
    signals,
    "Top four by eta:",
    model.ranking_table().index[:4].sort_values().tolist(),
)
print("zeta:", model.zeta_)

rase.plotting.FeatureRankingDisplay.from_estimator(model, n_features=10)
plt.show()

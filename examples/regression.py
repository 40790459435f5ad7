"""Predict a response that depends on two interactions among 100 features."""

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

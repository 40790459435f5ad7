"""
Finding a hidden feature
========================

Four of 300 simulated features matter, but x3 is uncorrelated with the response, so a ranking by
correlation misses it. The screener finds it, and passes its best six features to a linear model.
"""

import matplotlib.pyplot as plt
from sklearn.feature_selection import f_regression
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

import rase_plugins as rase

X, y, signals = rase.datasets.make_hidden_linear_signal(600, n_features=300, random_state=0)
X_train, X_test, y_train, y_test = X[:100], X[100:], y[:100], y[100:]

screener = rase.RaSEScreener(n_features_to_select=6, random_state=0)
pipeline = make_pipeline(screener, LinearRegression()).fit(X_train, y_train)

by_correlation = (-f_regression(X_train, y_train)[0]).argsort().argsort() + 1
print("Ranks of the true features by RaSE:       ", screener.ranking_[signals])
print("Ranks of the true features by correlation:", by_correlation[signals])
print(f"Test R^2 on the six kept features: {pipeline.score(X_test, y_test):.3f}")
print(screener.ranking_table().head(6).to_string(index=False))

rase.plotting.FeatureRankingDisplay.from_estimator(screener, n_features=10)
plt.show()

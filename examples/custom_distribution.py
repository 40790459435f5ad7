"""
Drawing whole pathways
======================

A distribution decides how subspaces are drawn. This one draws whole blocks of features, such as
the genes of a pathway, so the features of a block rise and fall together. The data are simulated.
"""

from dataclasses import dataclass

import matplotlib.pyplot as plt
import numpy as np

import rase_plugins as rase


@dataclass
class Blocks:
    """Draw one or more blocks, favouring those that won the last round."""

    blocks: list[np.ndarray]

    def __call__(self, rng, count, context):
        weights = np.full(len(self.blocks), 0.1 / len(self.blocks))
        if context.eta is not None:
            weights += [context.eta[block].mean() for block in self.blocks]
        most = min(context.max_size // max(map(len, self.blocks)), len(self.blocks))
        if not most:
            raise ValueError("max_features must be at least the size of the largest block.")
        # Sorting exponential waiting times draws without replacement, in proportion to weights.
        orders = (rng.exponential(size=(count, len(weights))) / weights).argsort(axis=1)
        return [
            np.concatenate([self.blocks[block] for block in order[:n_blocks]])
            for order, n_blocks in zip(orders, rng.integers(1, most + 1, count), strict=True)
        ]


X, y, signals = rase.datasets.make_sparse_lda(200, n_features=100, random_state=0)
pathways = np.split(np.arange(100), 20)
rase.testing.check_distribution(Blocks(pathways), X, y)

model = rase.RaSEClassifier(
    "lda",
    distribution=Blocks(pathways),
    max_features=15,
    n_estimators=50,
    n_candidates=20,
    n_iter=1,
    random_state=0,
).fit(X, y)
print("signals:", signals)
for pathway in sorted(pathways, key=lambda pathway: -model.eta_[pathway[0]])[:3]:
    print(pathway, f"is in {model.eta_[pathway[0]]:.0%} of the members")

rase.plotting.FeatureRankingDisplay.from_estimator(model, n_features=15)
plt.show()

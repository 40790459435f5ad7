"""Designs whose true features are known. Each returns X, y, the signals, and any groups."""

from functools import cache, partial

import numpy as np
import pandas as pd
import problems
from scipy.special import expit, ndtri
from scipy.stats import rankdata, zscore
from sklearn.datasets import make_friedman1

from rase_plugins.datasets._simulation import draw_autoregressive

N_FEATURES = 500


def chained(rng, n_rows, n_features=N_FEATURES, rho=0.5):
    """Gaussian columns with correlation rho^|i - j|."""
    return draw_autoregressive(rng, n_rows, n_features, rho)


def signals_of(rng, X):
    return rng.choice(X.shape[1], rng.integers(5, 16), replace=False)


def noisy(rng, mean, noise=None):
    """Add noise for a signal-to-noise ratio between 0.5 and 2."""
    noise = rng.standard_normal(len(mean)) if noise is None else noise
    return mean + noise * np.sqrt(mean.var() / rng.uniform(0.5, 2))


def signed_sum(rng, X, signals):
    return zscore(X[:, signals]) @ rng.choice([-1, 1], len(signals))


def linear_in(rng, X, noise=None):
    signals = signals_of(rng, X)
    return X, noisy(rng, signed_sum(rng, X, signals), noise), signals, None


def bumps(rng, folder, n_rows, are_classes=False):
    signals = signals_of(rng, X := chained(rng, n_rows))
    total = np.exp(-(X[:, signals] ** 2)).sum(axis=1)
    if are_classes:
        chance = expit(rng.uniform(1, 3) * (total - total.mean()))
        return X, rng.random(n_rows) < chance, signals, None
    return X, noisy(rng, total), signals, None


@cache
def expression(name, folder):
    with np.load(folder / f"{name}.npz") as table:
        return np.unique(table["X"].astype(float), axis=1)


def genes(rng, folder, name="dlbcl"):
    """Signals planted in up to 200 rows of 1,000 real columns."""
    X = rng.permutation(expression(name, folder))[:200]
    return linear_in(rng, zscore(X[:, rng.choice(X.shape[1], 1000, replace=False)]))


def pairs(rng, folder):
    a, b, c, d = signals = rng.choice(N_FEATURES, 4, replace=False)
    X = chained(rng, 300)
    mean = X[:, a] * X[:, b] + X[:, c] * X[:, d]
    return X, mean + rng.standard_normal(300) * mean.std() / 2, signals, None


def heavy_tails(rng, folder):
    """Each cell and the noise are t with 3 degrees of freedom."""
    X = chained(rng, 200) / np.sqrt(rng.chisquare(3, (200, N_FEATURES)) / 3)
    return linear_in(rng, X, rng.standard_t(3, 200) / np.sqrt(3))


def linked_genotypes(rng, n_rows):
    """Two haplotypes, with neighbours correlated 0.9 before they are cut at 2% to 50%."""
    cut = ndtri(rng.uniform(0.02, 0.5, N_FEATURES))
    return sum(chained(rng, n_rows, rho=0.9) < cut for _ in range(2)).astype(float)


def rare_class(rng, folder, are_genotypes=False):
    """The highest tenth of a noisy linear response are the positives."""
    X = linked_genotypes(rng, 500) if are_genotypes else chained(rng, 500)
    X, y, signals, _ = linear_in(rng, X)
    return X, y > np.quantile(y, 0.9), signals, None


def replicates(rng, folder, own_outcome=False):
    """150 subjects with four rows each, which share their outcome, or half of its noise."""
    X, y, signals, _ = linear_in(rng, chained(rng, 150))
    groups = np.arange(150).repeat(4)
    X, y = X[groups] + 0.5 * chained(rng, 600), y[groups]
    if own_outcome:
        noise = (rng.standard_normal(150)[groups] + rng.standard_normal(600)) / np.sqrt(2)
        y = noisy(rng, signed_sum(rng, X, signals), noise)
    return X, y, signals, groups


def many_weak(rng, folder):
    """A hundred of 1,000 real columns matter, which breaks the assumption that few do."""
    X, signals = genes(rng, folder)[0], rng.choice(1000, 100, replace=False)
    return X, noisy(rng, signed_sum(rng, X, signals)), signals, None


def as_outcome(rng, latent, kind):
    """Return a latent response as numbers, classes, times to an event, or counts."""
    if kind == "survival":
        times, ends = np.exp(-zscore(latent)), rng.exponential(4, len(latent))
        return pd.DataFrame({"event": times < ends, "time": np.minimum(times, ends)})
    if kind == "counts":
        return rng.poisson(np.exp(zscore(latent)))
    return latent > np.median(latent) if kind == "classes" else latent


def batches(rng, folder, kind):
    """One of four batches drives the outcome and 200 columns. The last column is the batch."""
    X, batch = chained(rng, 300), rng.integers(4, size=300)
    _, latent, signals, _ = linear_in(rng, X)
    shift = np.array([0, 2, -2, 1])[batch]
    X[:, rng.choice(N_FEATURES, 200, replace=False)] += shift[:, None] * rng.uniform(0.5, 1, 200)
    frame = pd.DataFrame(X).add_prefix("x").assign(batch=pd.Categorical(batch))
    return frame, as_outcome(rng, zscore(latent) + 0.7 * shift, kind), signals, None


def friedman(rng, folder):
    """Friedman's first function, of 5 among 500 uniform columns."""
    X, y = make_friedman1(200, N_FEATURES, noise=1, random_state=int(rng.integers(2**31)))
    order = rng.permutation(N_FEATURES)
    return X[:, order], y, np.flatnonzero(order < 5), None


def steps(rng, folder):
    """Each signal acts only above a quantile of its own, in real genomic columns."""
    X = genes(rng, folder, "gravier")[0]
    signals = rng.choice(X.shape[1], 5, replace=False)
    is_above = rankdata(X[:, signals], axis=0) > rng.uniform(0.3, 0.7, 5) * len(X)
    return X, noisy(rng, is_above @ rng.choice([-1.0, 1.0], 5)), signals, None


def markers(rng, folder):
    """Linear effects of unequal size, in real markers of wheat."""
    signals = signals_of(rng, X := expression("wheat", folder))
    return X, noisy(rng, zscore(X[:, signals]) @ rng.laplace(size=len(signals))), signals, None


def saturating(rng, folder):
    """Classes from effects that level off, in columns that share five hidden factors."""
    X = rng.standard_normal((400, 5)) @ rng.normal(0, 0.4, (5, N_FEATURES))
    signals = signals_of(rng, X := zscore(X + rng.standard_normal(X.shape)))
    return X, rng.random(400) < expit(signed_sum(rng, np.tanh(2 * X), signals)), signals, None


def permuted(rng, folder, name):
    """A real table whose outcome is shuffled, between groups if it has them."""
    (X, y), groups = problems.load(name, folder), problems.groups_of(name, folder)
    if groups is None:
        return X, rng.permutation(y), [], None
    _, first, groups = np.unique(groups, return_index=True, return_inverse=True)
    return X, rng.permutation(y[first])[groups], [], groups


MAIN = {
    "bumps 250": partial(bumps, n_rows=250),
    "bumps 500": partial(bumps, n_rows=500),
    "bump classes": partial(bumps, n_rows=500, are_classes=True),
    "linear": lambda rng, folder: linear_in(rng, chained(rng, 200)),
    "genes": genes,
    "pairs": pairs,
}
HARDER = {
    "heavy tails": heavy_tails,
    "genotypes": lambda rng, folder: linear_in(rng, linked_genotypes(rng, 400)),
    "10% positives": rare_class,
    "genotypes, 10% positives": partial(rare_class, are_genotypes=True),
    "replicates": replicates,
    "repeated visits": partial(replicates, own_outcome=True),
    "genes of tox": partial(genes, name="tox"),
    "genes of rat": partial(genes, name="rat"),
    "genes, 100 signals": many_weak,
}
KINDS = ("numbers", "classes", "counts", "survival")
BATCHES = {f"batches, {kind}": partial(batches, kind=kind) for kind in KINDS}
# These played no part in tuning.
UNSEEN = {design.__name__: design for design in (friedman, steps, markers, saturating)}
DESIGNS = UNSEEN | MAIN | HARDER | BATCHES

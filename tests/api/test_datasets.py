import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, special, stats

from rase_plugins import datasets

N = 40_000
MODELS = {
    datasets.make_sparse_lda: ((200, 400), [0, 1, 4]),
    datasets.make_decaying_lda: ((200, 400), range(50)),
    datasets.make_gamma_classes: ((200, 400), range(5)),
    datasets.make_sparse_qda: ((200, 200), [0, 1, 9, 29, 49]),
    datasets.make_gaussian_clusters: ((200, 200), range(5)),
    datasets.make_diffuse_clusters: ((200, 200), range(30)),
    datasets.make_hidden_linear_signal: ((100, 1000), range(4)),
    datasets.make_shifted_heavy_tails: ((200, 2000), range(5)),
    datasets.make_interactions: ((200, 2000), [0, 1, 11, 21]),
    datasets.make_nonlinear_interactions: ((300, 1000), range(4)),
    datasets.make_gaussian_xor: ((200, 2000), range(2)),
    datasets.make_hidden_multinomial: ((200, 2000), range(5)),
    datasets.make_hidden_hazard: ((200, 2000), range(4)),
}


def autoregressive(correlation, size):
    return linalg.toeplitz(correlation ** np.arange(size))


def assert_moments(X, mean, covariance):
    """Whitened by the expected moments, the rows must be within five standard errors of N(0, I)."""
    white = linalg.solve_triangular(np.linalg.cholesky(covariance), (X - mean).T, lower=True)
    assert_allclose(white.mean(axis=1), 0, atol=5 / np.sqrt(len(X)))
    assert_allclose(np.cov(white), np.eye(len(white)), atol=5 * np.sqrt(2 / len(X)))


def assert_follows(values, distribution):
    assert stats.kstest(values, distribution.cdf).pvalue > 1e-4


@pytest.mark.parametrize("make", MODELS)
def test_default_shape_signals_and_seed(make):
    X, y, signals = make(random_state=0)
    assert (X.shape, signals.tolist()) == (MODELS[make][0], list(MODELS[make][1]))
    assert len(y) == len(X)
    assert_array_equal(X, make(random_state=np.random.default_rng(0)).X)
    assert not np.array_equal(X, make(random_state=np.random.RandomState(0)).X)
    values = y["time"] if y.dtype.names else y
    assert abs(stats.spearmanr(values, np.arange(len(y))).statistic) < 0.3


@pytest.mark.parametrize("make", MODELS)
def test_signals_must_fit(make):
    needed = max(MODELS[make][1]) + 1
    assert make(1, n_features=needed, random_state=0).X.shape == (1, needed)
    with pytest.raises(ValueError, match=f"n_features.*>= {needed}"):
        make(n_features=needed - 1)
    with pytest.raises(ValueError, match="n_samples"):
        make(0)


@pytest.mark.parametrize("make", MODELS)
def test_memory_is_linear_in_the_features(make):
    tracemalloc.start()
    X = make(4, n_features=20_000, random_state=0).X
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.isfinite(X).all()
    assert peak < 40e6


@pytest.mark.parametrize(
    ("make", "b"),
    [
        (datasets.make_sparse_lda, [3, 1.5, 0, 0, 2]),
        (datasets.make_decaying_lda, 0.9 ** np.arange(1, 51)),
    ],
)
def test_lda_moments(make, b):
    X, y, _ = make(N, n_features=55, random_state=0)
    covariance = autoregressive(0.5, 55)
    assert_allclose(y.mean(), 0.5, atol=0.01)
    assert_moments(X[y == 0], 0, covariance)
    assert_moments(X[y == 1], 0.556 * covariance[:, : len(b)] @ b, covariance)


def test_gamma_margins():
    X, y, _ = datasets.make_gamma_classes(N, n_features=6, random_state=0)
    classes = [
        [(2, 1.5), (1.5, 3), (1.5, 1), (2, 1), (2, 1), (1, 3)],
        [(2.5, 2), (1.5, 1), (1.5, 3), (1, 1), (1, 1), (1, 3)],
    ]
    for label, parameters in enumerate(classes):
        for column, (shape, scale) in zip(X[y == label].T, parameters, strict=True):
            assert_follows(column, stats.gamma(shape, scale=scale))


def test_qda_moments():
    X, y, _ = datasets.make_sparse_qda(N, n_features=55, random_state=0)
    first = linalg.toeplitz(np.pad([1, 0.3], (0, 53)))
    second = first.copy()
    second[np.ix_([9, 29, 49], [9, 29, 49])] += [
        [-0.3758, 0.0616, 0.2037],
        [0.0616, -0.5482, 0.0286],
        [0.2037, 0.0286, -0.4614],
    ]
    assert_moments(X[y == 0], linalg.inv(second)[:, :2] @ [0.6, 0.8], linalg.inv(first))
    assert_moments(X[y == 1], 0, linalg.inv(second))


@pytest.mark.parametrize(
    ("make", "variance"),
    [(datasets.make_gaussian_clusters, 0.25), (datasets.make_diffuse_clusters, 2)],
)
def test_each_class_is_five_centres_plus_noise(make, variance):
    spectra = []
    for seed in range(4):
        X, y, signals = make(N, n_features=32, random_state=seed)
        spectra += [np.linalg.eigvalsh(np.cov(X[y == label].T)) / variance for label in (0, 1)]
    assert_follows(X[:, len(signals)], stats.norm(0, np.sqrt(variance)))
    # Five centres span four directions, though in any one draw the fourth may be faint.
    assert_allclose(np.array(spectra)[:, :-4], 1, atol=0.1)
    assert np.array(spectra)[:, -4].max() > 1.2


def test_hidden_linear_signal():
    X, y, _ = datasets.make_hidden_linear_signal(N, n_features=7, random_state=0)
    covariance = np.full((7, 7), 0.5)
    covariance[3] = covariance[:, 3] = np.sqrt(0.5)
    np.fill_diagonal(covariance, 1)
    assert_moments(X, 0, covariance)
    assert_follows(y - 5 * X[:, :3].sum(axis=1) + 15 * np.sqrt(0.5) * X[:, 3], stats.norm())
    assert abs(stats.pearsonr(X[:, 3], y).statistic) < 0.02


def test_shifted_heavy_tails():
    X, y, _ = datasets.make_shifted_heavy_tails(N, n_features=30, random_state=0)
    latent = X - 3 * np.sign(X.mean(axis=1, keepdims=True))
    assert_moments(latent, 0, autoregressive(0.5, 30))
    assert_follows(2 * y - latent[:, :5].sum(axis=1), stats.t(2))


def test_interactions():
    X, y, _ = datasets.make_interactions(N, n_features=25, random_state=0)
    assert_moments(X, 0, autoregressive(0.8, 25))
    terms = np.column_stack([2 * X[:, 0] * X[:, 1], 3 * (X[:, 11] < 0) * X[:, 21]])
    b = linalg.lstsq(terms, y)[0]
    assert (np.abs(b) > 4 * np.log(N) / np.sqrt(N)).all()
    assert_follows(y - terms @ b, stats.norm())


def test_nonlinear_interactions():
    X, y, _ = datasets.make_nonlinear_interactions(N, n_features=5, random_state=0)
    root, sine = np.sqrt(np.abs(X[:, 0])), np.sin(X.T)
    y = y - 3 * root - 2 * root * X[:, 1] ** 2 - 4 * sine[0] * sine[1] * sine[2] ** 2
    y -= 12 * sine[0] * np.abs(X[:, 1]) * sine[2] * X[:, 3] ** 2
    assert_moments(X, 0, np.eye(5))
    assert_follows(y, stats.norm(0, 0.5))


def test_gaussian_xor():
    X, y, _ = datasets.make_gaussian_xor(N, n_features=3, random_state=0)
    assert_moments(X[y == 0], 0, [[5, 4, 0], [4, 5, 0], [0, 0, 1]])
    assert_moments(X[y == 1], 0, [[5, -4, 0], [-4, 5, 0], [0, 0, 1]])


def test_hidden_multinomial():
    X, y, _ = datasets.make_hidden_multinomial(N, n_features=6, random_state=0)
    u = X[:, :4] + np.sqrt(2 / 3) * np.outer(X[:, 4], [1, -1, 1, -1])
    for column in u.T:
        assert_follows(column, stats.uniform(-np.sqrt(3), 2 * np.sqrt(3)))
    assert_follows(X[:, 5], stats.norm(0, np.sqrt(3)))
    chances = special.softmax(5 / np.sqrt(3) * (u[:, [3, 0, 1, 2]] - u), axis=1)
    assert_allclose(u.T @ (np.eye(4)[y] - chances) / N, 0, atol=0.01)


def test_only_the_signals_can_be_shifted():
    X = datasets.make_shifted_heavy_tails(N, n_features=7, shift_noise=False, random_state=0).X
    assert_allclose(X.var(axis=0), [10] * 5 + [1] * 2, rtol=0.04)


def test_hidden_hazard():
    X, y, _ = datasets.make_hidden_hazard(N, n_features=5, strength=0.5, random_state=0)
    hazards = np.exp(0.5 * (X[:, :3].sum(axis=1) - 3 * np.sqrt(0.5) * X[:, 3]))
    # The earlier of two exponential times is exponential, at the sum of their rates.
    assert_follows(y["time"] * (hazards + 1 / 4), stats.expon())
    surprise = y["event"] - hazards / (hazards + 1 / 4)
    assert_allclose([surprise.mean(), *surprise @ X / N], 0, atol=0.01)

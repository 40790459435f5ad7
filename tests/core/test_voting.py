import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rase_core.ensemble.voting import best_threshold, error_rate, recentre, safe_threshold


def binary(shares):
    return np.column_stack([1 - np.array(shares), shares])


@given(st.integers(0, 1000))
def test_the_threshold_minimises_the_training_error(seed):
    rng = np.random.default_rng(seed)
    shares, weights = rng.integers(11, size=30) / 10, rng.uniform(0.1, 1, 30)
    y = (rng.uniform(size=30) < shares**2).astype(int)
    errors = [np.average((shares > cut) != y, weights=weights) for cut in np.arange(0.05, 1, 0.1)]
    threshold = best_threshold(binary(shares), y, weights)
    assert error_rate(binary(shares), threshold, y, weights) == pytest.approx(min(errors))


def test_of_equal_cuts_the_middle_one_is_taken():
    shares, y = binary([0.1, 0.2, 0.3, 0.4, 0.5, 0.6]), np.array([0, 1, 0, 1, 0, 1])
    assert best_threshold(shares, y, np.ones(6)) == pytest.approx(0.35)


def test_offsets_rescue_a_class_that_never_has_the_most_votes():
    y = np.arange(30) % 3
    shares = np.array([[0.9, 0.1, 0.0], [0.1, 0.8, 0.1], [0.5, 0.1, 0.4]])[y]
    probabilities = recentre(shares, best_threshold(shares, y, np.ones(30)))
    assert (probabilities.argmax(axis=1) == y).all()
    assert probabilities.min() >= 0
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)


def test_recentring_puts_the_threshold_at_one_half():
    np.testing.assert_allclose(
        recentre(binary([0, 0.1, 0.2, 0.6, 1]), 0.2)[:, 1], [0, 0.25, 0.5, 0.75, 1]
    )


def test_the_safe_threshold_moves_only_on_clear_evidence():
    rng = np.random.default_rng(0)
    chance = rng.uniform(size=400)
    y = (rng.uniform(size=400) < chance).astype(int)
    assert safe_threshold(binary(chance), y, np.ones(400)) == 0.5
    assert safe_threshold(binary(chance / 2), y, np.ones(400)) == pytest.approx(0.25, abs=0.06)

"""The rules for a subspace distribution and for a learner sampler."""

from dataclasses import replace

import numpy as np

from rase_core.arrays import Array, frozen
from rase_core.protocols.batch import Batch
from rase_core.protocols.data import Data, Memo
from rase_core.protocols.distribution import (
    Context,
    Distribution,
    LearnerSampler,
    draw_subspaces,
    learner_chances,
)
from rase_plugins.testing._trial import PICKLING, Trial, require, require_close, sent_to_worker

_N_DRAWS = 200


def check_draws(distribution: Distribution, name: str, data: Data, max_size: int) -> None:
    """Try the first round, a later one, and a later one for a learner that has never won."""
    plugin = f"distribution {name!r}"
    first = Context(data, max_size)
    drawn = _check_round(distribution, first, Trial(plugin, "the first round, where eta is None"))
    winners = Batch.of(drawn[[0, 0]], data.n_features)  # all the winners may agree
    eta = frozen(
        np.bincount(winners.features[winners.mask], minlength=data.n_features) / len(winners)
    )
    for context, given in (
        (
            Context(data, max_size, 1, eta, winners),
            "a later round, where eta is 0 for most features",
        ),
        (
            Context(data, max_size, 1, None, winners),
            "a later round with eta None, as the learner has not won",
        ),
    ):
        _check_round(distribution, context, Trial(plugin, given))


def _check_round(distribution: Distribution, context: Context, trial: Trial) -> Array:
    def draw(source: Distribution, seed: int, count: int = _N_DRAWS) -> Array:
        fresh = replace(context, _memo=Memo())
        return draw_subspaces(source, np.random.default_rng(seed), count, fresh).features

    with trial.rule("Return count subspaces, each a list of distinct column indices."):
        expected = draw(distribution, 0)
        draw(distribution, 0, count=1)
    with trial.rule("Draw at most context.max_size features, which is the user's max_features."):
        size = expected.shape[1]
        require(size <= context.max_size, f"It drew {size}, and max_size is {context.max_size}.")
    with trial.rule("Take all randomness from rng, and keep no state between calls."):
        require(np.array_equal(draw(distribution, 0), expected), "One seed gave two results.")
        if context.eta is None and len(np.unique(expected, axis=0)) > 1:
            is_stuck = np.array_equal(draw(distribution, 1), expected)
            require(not is_stuck, "Two seeds gave one result, so contests would repeat each other.")
    with trial.rule(PICKLING):
        copied = draw(sent_to_worker(distribution), 0)
        require(np.array_equal(copied, expected), "The draws changed when it was pickled.")
    return expected


def check_chances(sampler: LearnerSampler, name: str) -> None:
    """Try three learners, before the first round and after it."""
    prior = frozen([0.5, 0.3, 0.2])
    for zeta in (None, frozen([0.2, 0.1, 0.7]), frozen([0.0, 1.0, 0.0])):
        trial = Trial(f"learner sampler {name!r}", f"prior={prior}, zeta={zeta}")
        with trial.rule(
            "Return a new array with a non-negative weight for each learner. zeta is None in the "
            "first round, and later it may hold zeros."
        ):
            expected = learner_chances(sampler, prior, zeta)
        with trial.rule("Keep no state and draw nothing: the engine draws by the weights."):
            again = learner_chances(sampler, prior, zeta)
            require_close(again, expected, "The weights changed on a second call")
        with trial.rule(PICKLING):
            copied = learner_chances(sent_to_worker(sampler), prior, zeta)
            require_close(copied, expected, "The weights changed when it was pickled")

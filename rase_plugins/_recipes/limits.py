"""Refuses at once a recipe that could not be run."""

from rase_core.engine.recipe import Recipe
from rase_core.protocols.data import Data
from rase_core.protocols.learner import Learner

MOST_MEMBER_BYTES = 2**34
MOST_CANDIDATES = 10**11


def refuse_too_much(recipe: Recipe, data: Data, n_rows: int) -> None:
    """Raise ValueError with the setting to change. A contest is decided on ``n_rows``."""
    for name, learner, _ in recipe.blend:
        _refuse_too_wide(name, learner, len(recipe.support), "Leave it out of blend")
    for name, learner, _, size, n_candidates, _ in recipe.contenders:
        _refuse_too_wide(name, learner, size, "Lower max_features")
        if learner.max_rows and n_rows > learner.max_rows:
            raise ValueError(
                f"The learner {name!r} can search on at most {learner.max_rows:,} rows, not "
                f"{n_rows:,}. Set max_samples to 'auto' or to a lower number."
            )
        needed = 8 * recipe.n_estimators * (max(data.n_classes, 1) * size**2 + 100)
        if needed > MOST_MEMBER_BYTES:
            raise ValueError(
                f"The members would need about {needed / 2**30:.0f} GB, and the limit is "
                f"{MOST_MEMBER_BYTES // 2**30} GB. Lower n_estimators or max_features."
            )
        if recipe.n_estimators * max(n_candidates) > MOST_CANDIDATES:
            raise ValueError(
                f"A round is limited to {MOST_CANDIDATES:.0e} candidates. Lower n_candidates."
            )


def _refuse_too_wide(name: str, learner: Learner, size: int, advice: str) -> None:
    if learner.max_columns and size > learner.max_columns:
        raise ValueError(
            f"The learner {name!r} is limited to {learner.max_columns:,} features, but would get "
            f"{size:,}. {advice}."
        )

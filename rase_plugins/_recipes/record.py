"""A recipe as the log holds it: once to be read, and once to be repeated."""

from typing import Any

from rase_core.engine.recipe import Recipe
from rase_core.errors import name_of
from rase_plugins._plugins.lookup import Lookup, unnamed
from rase_plugins._recipes.description import describe
from rase_plugins._recipes.spec import spec_of


def spec_of_recipe(recipe: Recipe, lookup: Lookup) -> dict[str, Any]:
    """Return the parameters as JSON, and under "<kind> <name>" what a user's name stood for."""
    return {name: spec_of(value) for name, value in {**recipe.parameters, **lookup.own}.items()}


def logged_parameters(recipe: Recipe) -> dict[str, Any]:
    """Return the parameters as short, plain values."""
    contenders, params = recipe.contenders, dict(recipe.parameters)
    del params["random_state"]  # the record has it as the seed
    learners = [contender.learner for contender in contenders]
    params |= {
        "learner": ", ".join(contender.name for contender in contenders),
        "learner_settings": learners if len(learners) > 1 else learners[0],
        "criterion": name_of(recipe.criterion),
        "criterion_settings": unnamed(recipe.criterion),
        "distribution": unnamed(recipe.distribution),
    }
    if recipe.blend:
        params["blend"] = ", ".join(part.name for part in recipe.blend)
        params["blend_settings"] = [part.learner for part in recipe.blend]
        shares = recipe.blend_prior.round(4).tolist()
        params["blend_weights"] = dict(zip(recipe.blend_names, shares, strict=True))
    if len(contenders) > 1:
        params["learner_weights"] = {c.name: round(c.prior, 4) for c in contenders}
    return {name: describe(value) for name, value in params.items()}

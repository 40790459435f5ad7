"""Contract checks for plugin authors. They need no test framework.

Each takes a registered name or the object itself, and returns None or raises a `PluginError` that
says what the plugin was given, what was seen, and what to fix.
"""

from math import isqrt
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from rase_core.errors import PluginError, name_of
from rase_core.protocols.learner import column_rule
from rase_plugins._plugins.lookup import Lookup, NamedLearner, check_tasks
from rase_plugins._plugins.registration import build_registry
from rase_plugins.testing._criterion_rules import CriterionRules
from rase_plugins.testing._learner_rules import LearnerRules
from rase_plugins.testing._samples import TASKS, Sample, drawn_samples, own_sample
from rase_plugins.testing._sampling_rules import check_chances, check_draws
from rase_plugins.testing._trial import Trial

__all__ = ["check_criterion", "check_distribution", "check_learner", "check_learner_sampler"]


def check_learner(learner: Any, X: Any = None, y: Any = None, *, task: str = "auto") -> None:
    """Check that model(S) depends only on the rows and on S, and that shortcuts equal refitting.

    It also checks shapes, probabilities, ``n_parameters`` and pickling, and tries rows that lack
    a class, constant and repeated columns, and NaN if the learner accepts it. The deviance of a
    model of counts is not checked, since its predictions do not say what that should be.

    Parameters
    ----------
    learner : str, Learner or estimator
        The learner.
    X, y : array-like, optional
        A small table. The default is 60 rows of 12 positive features, with and without weights:
        two classes, three classes, a numeric response, counts and survival, as far as the
        learner's ``tasks`` and ``check_data`` allow.
    task : str, default="auto"
        The task. "auto" is each of the learner's, or with ``X`` and ``y`` as in `RaSEScreener`.

    Raises
    ------
    PluginError
        At the first rule that is broken.
    """
    named = _one_learner(learner)
    plugin = f"learner {named.name!r}"
    tasks = named.learner.tasks
    if not tasks or (X is None and not set(tasks) <= set(TASKS)):
        raise PluginError(f"The {plugin} has tasks={tasks!r}. Give a tuple drawn from {TASKS}.")
    samples, refusals = _samples(X, y, task, [named], tasks), []
    for description, data in samples:
        try:
            data = data.under(column_rule(named.learner))
            if named.learner.follows_eta:
                data = data.with_eta(np.linspace(1, 0.1, data.n_features))
            named.learner.check_data(data)
        except ValueError as refusal:
            refusals.append(refusal)
        else:
            LearnerRules(named.learner, data, Trial(plugin, description)).check()
    if len(refusals) == len(samples):
        raise PluginError(
            f"The {plugin} refused every table: {refusals[0]} Pass an X and a y that suit it."
        )


def check_criterion(
    criterion: Any, X: Any = None, y: Any = None, *, learner: Any = "lda", task: str = "auto"
) -> None:
    """Check that score(S) is one number that depends on S alone, and is no higher for signals.

    Parameters
    ----------
    criterion : str or callable
        The criterion. It may refuse some of the tables with `IncompatibleError`.
    X, y : array-like, optional
        As in `check_learner`. The direction of the score is checked only on the default tables,
        whose signals are known.
    learner : str, Learner or estimator, default="lda"
        The learner to score. For a regression criterion, pass "linear".
    task : str, default="auto"
        The task. "auto" is the learner's first, or with ``X`` and ``y`` as in `RaSEScreener`.

    Raises
    ------
    PluginError
        At the first rule that is broken.
    """
    name, function = _function("criterion", criterion)
    named = _one_learner(learner)
    refusals = []
    for description, data in _samples(X, y, task, [named], named.learner.tasks[:1]):
        trial = Trial(f"criterion {name!r}", f"the learner {named.name!r} and {description}")
        rules = CriterionRules(function, named.learner, data, trial)
        refusals.append(rules.check(has_known_signals=X is None))
    if all(refusals):
        raise PluginError(f"{refusals[0]} To check it, pass a learner, X and y that suit it.")


def check_distribution(
    distribution: Any,
    X: Any = None,
    y: Any = None,
    *,
    max_size: int | None = None,
    task: str = "auto",
) -> None:
    """Check that draw(rng, count, context) gives ``count`` valid subspaces, fixed by ``rng``.

    It tries the first round and later ones, with eta mostly zero and with no eta.

    Parameters
    ----------
    distribution : str or callable
        The distribution.
    X, y : array-like, optional
        A table, for a distribution that knows its columns. The default has 12 columns.
    max_size : int, optional
        D. The default is min(p, floor(sqrt(n))).
    task : str, default="auto"
        As in `RaSEScreener`.

    Raises
    ------
    PluginError
        At the first rule that is broken.
    """
    if max_size is not None:
        check_scalar(max_size, "max_size", Integral, min_val=1)
    name, function = _function("distribution", distribution)
    data = _samples(X, y, task, [], TASKS[:1])[0].data
    check_draws(function, name, data, min(max_size or isqrt(data.n_samples), data.n_features))


def check_learner_sampler(sampler: Any) -> None:
    """Check that sampler(prior, zeta) gives non-negative weights that depend on nothing else.

    Parameters
    ----------
    sampler : str or callable
        The learner sampler.

    Raises
    ------
    PluginError
        At the first rule that is broken.
    """
    name, function = _function("learner_sampler", sampler)
    check_chances(function, name)


def _function(kind: str, given: Any) -> tuple[str, Any]:
    function = Lookup(build_registry()).function(kind, given)
    return given if isinstance(given, str) else name_of(function), function


def _one_learner(given: Any) -> NamedLearner:
    return Lookup(build_registry()).learners([given])[0]


def _samples(
    X: Any, y: Any, task: str, learners: list[NamedLearner], default_tasks: tuple[str, ...]
) -> list[Sample]:
    if X is not None or y is not None:
        return [own_sample(X, y, task, learners)]
    if task not in ("auto", *TASKS):
        raise ValueError(f"task must be 'auto' or one of {TASKS}; got {task!r}.")
    tasks = default_tasks if task == "auto" else (task,)
    for each in tasks:
        check_tasks(learners, Lookup(build_registry()).target(each))
    return [sample for each in tasks for sample in drawn_samples(each)]

"""Makes the estimator that repeats a logged run."""

import json
from inspect import signature
from typing import Any

from rase_builtins.mlflow.artifacts import RECORD
from rase_builtins.mlflow.destination import destination_of
from rase_builtins.mlflow.tracker import MLflowTracker
from rase_core.errors import PluginError
from rase_plugins._estimators.observed import ObservedEstimator
from rase_plugins._plugins.registration import OneName, build_registry
from rase_plugins._recipes.known_code import known_code
from rase_plugins._recipes.spec import spec_of, value_of

# A store must not choose where the next fit writes.
_NOT_FROM_A_STORE = ("tracking", "checkpoint")


def from_run(run_id: str, tracking_uri: str | None = None, **parameters: Any) -> Any:
    """Return an unfitted estimator that repeats a run, seed included. No code comes from the store.

    Fit it on the same data, whose digest the run shows as ``data_digest``.

    Parameters
    ----------
    run_id : str
        The ``run_id_`` of a fit.
    tracking_uri : str, optional
        The store that holds the run. The default is the one in which this process made the run,
        or else the current one.
    **parameters
        Your own code that the run used and that is not registered, as ``criterion=my_function``.
        It must have the hash that was logged. Also any parameter that changes no result, such as
        ``n_jobs`` or ``tracking``.

    Returns
    -------
    estimator

    Raises
    ------
    PluginError
        If your own code is needed, and is missing or has changed.
    ValueError
        If the store has no such run, or the run does not hold the parameters that repeat it.
    RuntimeError
        If the store fails.
    """
    record = _record_of(run_id, tracking_uri)
    cls = known_code(record["estimator"])
    if not (isinstance(cls, type) and issubclass(cls, ObservedEstimator)):
        raise ValueError(
            f"The run {run_id} is of {record['estimator']!r}, which is not an estimator of the "
            "installed rase-plugins."
        )
    specs = {key: spec for key, spec in record["spec"].items() if key not in _NOT_FROM_A_STORE}
    specs["random_state"] = record["seed"]
    _check_names(cls, specs, parameters)
    offers = build_registry(parameters.get("plugins") or ()).registrations()
    given = [*parameters.values(), *(offer.value for offer in offers)]
    for key, spec in specs.items():
        # The key "criterion balanced" holds what the registered name "balanced" stood for.
        parameter, is_registered, name = key.partition(" ")
        try:
            value = value_of(spec, given)
        except PluginError as error:
            advice = f"To pass it: from_run(run_id, {parameter}=...)."
            raise PluginError(f"Cannot repeat the run's {key}. {error} {advice}") from None
        if not is_registered:
            parameters[parameter] = value
        elif [spec_of(offer.value) for offer in offers if offer[:2] == (parameter, name)] != [spec]:
            plugins = parameters.get("plugins") or ()
            parameters["plugins"] = [*plugins, OneName(parameter, name, value)]
    return cls(**parameters)


def _check_names(cls: type, specs: dict[str, Any], passed: dict[str, Any]) -> None:
    """Refuse a logged parameter that the class lacks, and a passed one that would be ignored."""
    logged = {key.partition(" ")[0] for key in specs}
    if unknown := sorted(logged - signature(cls).parameters.keys()):
        raise ValueError(
            f"The run sets {', '.join(unknown)}, which {cls.__name__} does not have. Install the "
            "version in the run's tag rase.version."
        )
    with_code = {key.partition(" ")[0] for key, spec in specs.items() if _holds_own_code(spec)}
    for name in sorted(passed.keys() & specs.keys() - with_code):
        held = (spec for key, spec in specs.items() if key.partition(" ")[0] == name)
        if spec_of(passed[name]) not in held:
            raise ValueError(
                f"The log holds the run's {name} in full, so leave it out. To fit with another, "
                f"call set_params({name}=...) on the estimator."
            )


def _holds_own_code(spec: Any) -> bool:
    if isinstance(spec, dict):
        return "hash" in spec or _holds_own_code(list(spec.values()))
    return isinstance(spec, list) and any(map(_holds_own_code, spec))


def _record_of(run_id: str, tracking_uri: str | None) -> dict[str, Any]:
    from rase_builtins.mlflow.run_log import find_run, uri_of_run
    from rase_builtins.mlflow.store import Store

    if not isinstance(run_id, str):
        raise TypeError(f"run_id must be the run_id_ of a tracked fit; got {run_id!r:.80}.")
    tracker, place = MLflowTracker(tracking_uri or uri_of_run.get(run_id)), destination_of()
    try:
        store = Store(tracker.tracking_uri or place.uri, place.folder)
        store.connect(create=False)
        run = find_run(store, run_id)
        text = run and store.read(store.files_of(run.info), RECORD)
    except Exception as error:
        # The original error may quote the URI's credentials.
        raise RuntimeError(f"Reading the MLflow store at {tracker.describe(error)}") from None
    if run is None:
        raise ValueError(f"The store has no run {run_id}. If it is in another, pass tracking_uri.")
    if text is None:
        raise ValueError(
            f"The run {run_id} has no {RECORD}: it is not a fit, or its files are gone."
        )
    if not (record := json.loads(text)).get("spec"):
        raise ValueError(
            f"The run {run_id} holds no exact parameters, as the version of rase-plugins that "
            "fitted it kept only their descriptions. Set them by hand from the run's parameters."
        )
    return record

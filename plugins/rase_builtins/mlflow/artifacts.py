"""The files of a run. They hold every name exactly as the user gave it."""

import csv
import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import numpy as np

from rase_builtins.mlflow.keys import safe_key
from rase_core.arrays import Array
from rase_core.protocols.events import RoundResult, RunRecord


def write_artifacts(folder: Path, record: RunRecord, rounds: Sequence[RoundResult]) -> None:
    """Write the record, and the tables of the rounds that were completed."""
    facts = {key: value for key, value in vars(record).items() if key != "feature_names"}
    (folder / "record.json").write_text(json.dumps(facts, indent=2, default=str))
    if not rounds:
        return
    learners = list(dict.fromkeys(name for result in rounds for name in result.eta_by_learner))
    header = ["feature", "column", "eta", *(f"eta_{name}" for name in learners)]
    unused = np.flatnonzero(rounds[-1].eta == 0)
    zeros = [repeat("0")] * (1 + len(learners))
    rest = zip(feature_names(record, unused), unused.tolist(), *zeros, strict=False)
    _write(folder / "eta.csv", header, chain(_eta_rows(record, rounds[-1], learners), rest))
    _write(
        folder / "eta_by_round.csv",
        ["iteration", *header],
        ((r.iteration, *row) for r in rounds for row in _eta_rows(record, r, learners)),
    )
    if zeta := [(r.iteration, *share) for r in rounds for share in r.zeta.items()]:
        _write(folder / "zeta.csv", ["iteration", "learner", "zeta"], zeta)
    for name in dict.fromkeys(name for result in rounds for name in result.tables):
        _write_table(folder / "tables" / f"{safe_key(name)}.csv", name, rounds)


def used_features(eta: Array) -> Array:
    """Return the columns that some winner holds, the most used first."""
    used = np.flatnonzero(eta)
    return used[np.argsort(-eta[used], kind="stable")]


def feature_names(record: RunRecord, columns: Array) -> list[str]:
    """Return the columns' names, or scikit-learn's ``x0, x1, ...`` if X had none."""
    if record.feature_names is None:
        return [f"x{column}" for column in columns.tolist()]
    return record.feature_names[columns].tolist()


def _eta_rows(record: RunRecord, result: RoundResult, learners: list[str]) -> Iterator[Any]:
    # The winners hold at most B1 x D features, so a round's size does not grow with p.
    used = used_features(result.eta)
    absent = np.broadcast_to(0.0, result.eta.shape)
    shares = [result.eta, *(result.eta_by_learner.get(name, absent) for name in learners)]
    values = (share[used].tolist() for share in shares)
    return zip(feature_names(record, used), used.tolist(), *values, strict=True)


def _write_table(path: Path, name: str, rounds: Sequence[RoundResult]) -> None:
    tables = [(result.iteration, result.tables[name]) for result in rounds if name in result.tables]
    header = list(dict.fromkeys(chain(["iteration"], *(table for _, table in tables))))
    rows = (
        {"iteration": iteration} | dict(zip(table, values, strict=True))
        for iteration, table in tables
        for values in zip(*table.values(), strict=True)
    )
    _write(path, header, ([row.get(column) for column in header] for row in rows))


def _write(path: Path, header: list[str], rows: Iterable[Iterable[Any]]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(chain([header], rows))

"""The files and the description of a run. The files hold every name exactly as the user gave it."""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from rase_builtins.mlflow.keys import safe_key
from rase_core.arrays import Array
from rase_core.protocols.events import RoundResult, RunRecord

RECORD = "record.json"
_N_TOP_FEATURES = 10
_LONGEST_NAME = 100


def write_record(folder: Path, record: RunRecord) -> None:
    """Write the record, less the names of the features, which the tables have."""
    facts = {key: value for key, value in vars(record).items() if key != "feature_names"}
    (folder / RECORD).write_text(json.dumps(facts, indent=2, default=str))


def write_tables(folder: Path, record: RunRecord, rounds: Sequence[RoundResult]) -> None:
    """Write the tables of one round or more."""
    learners = list(dict.fromkeys(name for result in rounds for name in result.eta_by_learner))
    header = ["feature", "column", "eta", *(f"eta_{name}" for name in learners)]

    def eta_rows(result: RoundResult, columns: Array) -> Iterator[Any]:
        columns = _best_first(result, columns)
        absent = np.broadcast_to(0.0, result.eta.shape)
        shares = [result.eta, *(result.eta_by_learner.get(name, absent) for name in learners)]
        values = (_as_text(share[columns]) for share in shares)
        return zip(_names(record, columns), columns.tolist(), *values, strict=True)

    _write(folder / "eta.csv", header, eta_rows(rounds[-1], np.arange(len(rounds[-1].eta))))
    # The winners hold at most B1 x D features, so a round's size does not grow with p.
    used = ((r.iteration, *row) for r in rounds for row in eta_rows(r, np.flatnonzero(r.eta)))
    _write(folder / "eta_by_round.csv", ["iteration", *header], used)
    if zeta := [(r.iteration, *share) for r in rounds for share in r.zeta.items()]:
        _write(folder / "zeta.csv", ["iteration", "learner", "zeta"], zeta)
    for name in dict.fromkeys(name for result in rounds for name in result.tables):
        _write_table(folder / "tables" / f"{safe_key(name)}.csv", name, rounds)


def description(record: RunRecord, result: RoundResult) -> str:
    """Return a line of Markdown with the best features, but none that merely ties for last."""
    ranks = _ranks(result)
    top = _best_first(result, np.flatnonzero((result.eta > 0) | (ranks < ranks.max())))
    top = top[:_N_TOP_FEATURES]
    pairs = zip(_names(record, top), result.eta[top], strict=True)
    return "Highest eta: " + (
        ", ".join(f"{_code(name)} {eta:.2f}" for name, eta in pairs) or "none"
    )


def _code(text: str) -> str:
    """Return a Markdown code span that nothing in the text can end."""
    text = " ".join(text[:_LONGEST_NAME].split())
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text or not text else f"`{text}`"


def _ranks(result: RoundResult) -> Array:
    return -result.eta if result.ranking is None else result.ranking


def _best_first(result: RoundResult, columns: Array) -> Array:
    return columns[np.argsort(_ranks(result)[columns], kind="stable")]


def _names(record: RunRecord, columns: Array) -> list[str]:
    """Return the columns' names, or scikit-learn's ``x0, x1, ...`` if X had none."""
    if record.feature_names is None:
        return [f"x{column}" for column in columns.tolist()]
    return [str(name) for name in record.feature_names[columns]]


def _as_text(shares: Array) -> list[str]:
    """Format each distinct share once: on wide data nearly all are 0."""
    distinct, which = np.unique(shares, return_inverse=True)
    return np.array([str(share) for share in distinct.tolist()], object)[which].tolist()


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

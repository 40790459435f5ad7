"""Reads a function's compiled code: what it does, and which names it reads and writes."""

import dis
from bisect import bisect_left
from functools import lru_cache
from types import CodeType
from typing import Any, NamedTuple

# These come and go with the layout, and with whether an import was in the same notebook cell.
_PADDING = ("NOP", "EXTENDED_ARG", "PUSH_NULL", "PRECALL", "RESUME")
_MUTATORS = ("append", "extend", "add", "update", "setdefault", "put", "clear")


class Reading(NamedTuple):
    """What a function does, together with the functions that are defined in it.

    ``steps`` holds the names of the arguments, and then each operation with its argument.
    """

    steps: list[Any]
    read_globals: set[str]
    read_attributes: set[str]
    written_variables: set[str]
    written_attributes: set[str]


@lru_cache(maxsize=4096)
def read(code: CodeType) -> Reading:
    """Return the reading of some code, which does not depend on its comments or its layout."""
    steps = _steps(code)

    def named(*operations: str) -> set[str]:
        return {argument for operation, argument in steps if operation in operations}

    def mutated(*operations: str) -> set[str]:
        loads = (i for i, step in enumerate(steps[:-2]) if step[0] in operations)
        return {steps[i][1] for i in loads if _is_written(steps[i + 1 : i + 3])}

    reading = Reading(
        [code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]],
        named("LOAD_GLOBAL", "LOAD_NAME"),
        named("LOAD_ATTR"),
        named("STORE_GLOBAL", "STORE_DEREF") | mutated("LOAD_GLOBAL", "LOAD_DEREF"),
        named("STORE_ATTR") | mutated("LOAD_ATTR"),
    )
    for operation, argument in steps:
        if isinstance(argument, CodeType):
            argument, *inner_names = read(argument)
            for names, inner in zip(reading[1:], inner_names, strict=True):
                names.update(inner)
        reading.steps.append((operation, argument))
    return reading


def _steps(code: CodeType) -> list[tuple[str, Any]]:
    """Return each operation with its argument. A jump's is the position of its target."""
    kept = [step for step in dis.get_instructions(code) if step.opname not in _PADDING]
    offsets = [step.offset for step in kept]
    steps = []
    for step in kept:
        argument = step.argval
        if step.opcode in dis.hasjrel:
            argument = bisect_left(offsets, argument)
        elif step.opname == "KW_NAMES":
            argument = code.co_consts[step.arg or 0]
        steps.append((step.opname.replace("LOAD_METHOD", "LOAD_ATTR"), argument))
    return steps


def _is_written(following: list[tuple[str, Any]]) -> bool:
    """Return whether the next steps change what was just loaded: x.append, x[k] = or x[k] +=."""
    (first, argument), (second, _) = following
    if first == "LOAD_ATTR":
        return argument in _MUTATORS
    return first.startswith("LOAD_") and second in ("STORE_SUBSCR", "COPY")

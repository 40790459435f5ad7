"""Reads a function's compiled code: what it does, and which names it reads and writes."""

import dis
import re
from bisect import bisect_left
from functools import lru_cache
from types import CodeType
from typing import Any, NamedTuple

# These come and go with the layout, and with whether an import was in the same notebook cell.
_PADDING = ("NOP", "EXTENDED_ARG", "PUSH_NULL", "RESUME")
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

    arguments = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    other_locals = {*code.co_varnames, *code.co_cellvars} - set(arguments[:1])
    reading = Reading(
        [arguments],
        named("LOAD_GLOBAL", "LOAD_NAME"),
        named("LOAD_ATTR"),
        named("STORE_GLOBAL", "STORE_DEREF"),
        set(),
    )
    for at, (operation, name) in enumerate(steps):
        is_changed = operation == "STORE_ATTR" or _is_mutation(steps[at + 1 : at + 3])
        if is_changed and operation in ("LOAD_GLOBAL", "LOAD_DEREF"):
            reading.written_variables.add(name)
        elif is_changed and operation in ("LOAD_ATTR", "STORE_ATTR"):
            # `model.alpha = self.alpha` does not write the plugin's own alpha.
            owner_operation, owner = steps[at - 1]
            if owner_operation not in ("LOAD_FAST", "LOAD_DEREF") or owner not in other_locals:
                reading.written_attributes.add(name)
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
    steps: list[tuple[str, Any]] = []
    for step in kept:
        operation, argument = step.opname, step.argval
        if step.opcode in dis.hasjump:
            steps.append((operation, bisect_left(offsets, argument)))
        elif on_locals := re.findall("(?:LOAD|STORE)_FAST(?!_AND_CLEAR)", operation):
            # One operation may stand for two.
            steps += zip(on_locals, argument if len(on_locals) > 1 else [argument], strict=True)
        else:
            steps.append((operation, argument))
    return steps


def _is_mutation(following: list[tuple[str, Any]]) -> bool:
    """Return whether the next steps change what was just loaded: x.append, x[k] = or x[k] +=."""
    match following:
        case [("LOAD_ATTR", method), _]:
            return method in _MUTATORS
        case [(key, _), ("STORE_SUBSCR", _) | ("COPY", 2)]:
            return key.startswith("LOAD_")
    return False

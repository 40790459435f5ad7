"""Reads format 1, which lists the attributes of every object, private ones included."""

import json
from typing import Any

import numpy as np

from rase_plugins._recipes.known_code import OUR_PACKAGES
from rase_plugins._saving import foreign
from rase_plugins._saving.checks import check_sklearn_trees
from rase_plugins._saving.decoder import Arrays
from rase_plugins._saving.format_1.upgrade import Old, upgraded
from rase_plugins._saving.guests import booster_of
from rase_plugins._saving.skops_archive import SkopsArchive
from rase_plugins._saving.trust import Trust, is_ours


def read_format_1(tree: Any, arrays: bytes, archive: bytes, trust: Trust) -> Any:
    """Return the model of a file."""
    return _Reader(arrays, _foreign_objects(archive, trust)).value(tree)


class _Reader:
    def __init__(self, arrays: bytes, foreign_objects: list[Any]) -> None:
        self._arrays = Arrays(arrays)
        self._foreign = foreign_objects

    def value(self, node: Any) -> Any:
        value = self.value
        match node:
            case None | bool() | int() | float() | str():
                return node
            case list():
                return [value(item) for item in node]
            case {"tuple": items}:
                return tuple(value(items))
            case {"dict": [keys, items]}:
                return dict(zip(value(keys), value(items), strict=True))
            case {"objects": [items, shape, _]}:
                return np.fromiter(value(items), object).reshape(shape)
            case {"array": [offset, is_writeable]}:
                return self._arrays.at(offset, is_writeable)
            case {"scalar": [array]}:
                return value(array)[()]
            case {"booster": [model]}:
                return booster_of(value(model))
            case {"foreign": [position]}:
                return self._foreign[position]
            case {"bundled": [name]}:
                return Old.named(name).as_code()
            case {"instance": [cls, names, items]}:
                state = dict(zip(names, value(items), strict=True))
                if "bundled" in cls:
                    return upgraded(Old.named(cls["bundled"][0]), state)
                return _instance(value(cls), state)
        raise ValueError(f"{node!r:.80} is not part of the format")


def _instance(cls: Any, state: dict[str, Any]) -> Any:
    """Return an object of a class that skops has audited."""
    if not isinstance(cls, type):
        raise ValueError(f"{cls!r} is not a class")
    if is_ours(cls):
        return upgraded(Old.of_class(cls), state)
    instance = cls.__new__(cls)  # type: ignore[call-overload]
    if state and hasattr(instance, "__setstate__"):
        instance.__setstate__(state)
    elif state:
        vars(instance).update(state)
    if hasattr(instance, "tree_"):
        check_sklearn_trees(instance)
    return instance


def _foreign_objects(archive: bytes, trust: Trust) -> list[Any]:
    """Read the skops archive. It may hold our objects, for which skops is shown holes."""
    parts: dict[int, Any] = {}
    kinds: list[tuple[str, str]] = []

    def with_hole(node: dict[str, Any]) -> dict[str, Any]:
        name = f"{node.get('__module__')}.{node.get('__class__')}"
        is_masked = node.get("__loader__") == "MaskedArrayNode"  # a copy would forget its holes
        if not (is_masked or name in trust.ours or name.partition(".")[0] in OUR_PACKAGES):
            return node
        ends = {"start": None, "stop": None, "step": None}
        hole = _node("slice", "SliceNode", ends) | {"__id__": node["__id__"]}
        if node["__id__"] not in parts:
            content = node.get("content", {})
            inner = [content["data"], content["mask"]] if is_masked else [content] * bool(content)
            parts[node["__id__"]] = _list([hole, *inner])
            kinds.append((node["__loader__"], name))
        return hole

    source = SkopsArchive(archive)
    schema = json.loads(source.schema, object_hook=with_hole)
    schema["content"] = [_list(list(parts.values())), _list(schema["content"])]
    contents, objects = foreign.loads(source.with_schema(schema), trust)

    done: list[tuple[slice, Any]] = []  # inner parts come first
    for (loader, name), (hole, *inner) in zip(kinds, contents, strict=True):
        inner = foreign.filled(inner, done)
        if loader == "MaskedArrayNode":
            done.append((hole, np.ma.MaskedArray(*inner)))
            continue
        old = Old.of_class(trust.ours[name]) if name in trust.ours else Old.named(name)
        is_code = loader in ("TypeNode", "FunctionNode")
        done.append((hole, old.as_code() if is_code else upgraded(old, inner[0] if inner else {})))
    return foreign.filled(objects, done)


def _node(cls: str, loader: str, content: Any) -> dict[str, Any]:
    return {"__class__": cls, "__module__": "builtins", "__loader__": loader, "content": content}


def _list(nodes: list[Any]) -> dict[str, Any]:
    return _node("list", "ListNode", nodes)

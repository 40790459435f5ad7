"""Tells a message to a worker from a file, which `__getstate__` is not told."""

import sys
from traceback import walk_stack
from typing import Literal

Purpose = Literal["copy", "worker", "file"]
_PURPOSE_OF_CALLER: dict[str, Purpose] = {
    "copy": "copy",
    "distributed.protocol.pickle": "worker",
    "joblib.externals.loky.backend.reduction": "worker",
    "joblib.pool": "worker",
    "multiprocessing.reduction": "worker",
}


def pickling_purpose() -> Purpose:
    """Return why an object's state is being taken.

    A worker needs the destination of runs, with its credentials. A file must hold neither, as
    it is opened later and by others. So any pickler not listed here is taken to write a file.
    """
    for frame, _ in walk_stack(sys._getframe()):
        if purpose := _PURPOSE_OF_CALLER.get(frame.f_globals.get("__name__", "")):
            return purpose
    return "file"

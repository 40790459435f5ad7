"""The file of ``checkpoint=``: a fit's state in the format of saved models, with no members."""

import os

from rase_plugins._estimators.resuming import Checkpoint
from rase_plugins._saving.files import read, write


def write_checkpoint(path: str | os.PathLike[str], checkpoint: Checkpoint) -> None:
    """Replace the file, whole or not at all."""
    write(checkpoint, path)


def read_checkpoint(path: str | os.PathLike[str]) -> Checkpoint:
    """Return what the file holds, or refuse a file that a fit must not overwrite."""
    if not isinstance(found := read(path), Checkpoint):
        raise ValueError(f"{path} holds a saved model, not a checkpoint. Give another path.")
    return found

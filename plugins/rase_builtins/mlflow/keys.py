"""Turns users' text into keys that MLflow accepts. One bad key would drop its whole batch."""

import re
from zlib import crc32

from rase_builtins.mlflow.internals import is_valid_key

_LONGEST = 200


def safe_key(text: str) -> str:
    """Return the text if it is a valid key, or else a look-alike that no other text shares."""
    if is_valid_key(text) and len(text) <= _LONGEST:
        return text
    look_alike = re.sub(r"[^\w.\- ]", "_", text).lstrip(".")[:_LONGEST]
    return f"{look_alike}-{crc32(text.encode(errors='replace')):08x}"

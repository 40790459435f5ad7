"""The bundled kinds of outcome, to derive your own from."""

from rase_builtins.survival import Survival
from rase_builtins.targets import Classes, Counts, Numbers

__all__ = ["Classes", "Counts", "Numbers", "Survival"]

"""The core's names that plugin authors use."""

from rase_core.batch import Batch
from rase_core.candidates import Candidates
from rase_core.data import Data
from rase_core.distribution import Context
from rase_core.errors import IncompatibleError, PluginError
from rase_core.events import RoundResult, Run, RunRecord
from rase_core.hookspecs import hookimpl
from rase_core.learner import Learner, Models

__all__ = [
    "Batch",
    "Candidates",
    "Context",
    "Data",
    "IncompatibleError",
    "Learner",
    "Models",
    "PluginError",
    "RoundResult",
    "Run",
    "RunRecord",
    "hookimpl",
]

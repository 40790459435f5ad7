"""The core's names that plugin authors use."""

from rase_core.errors import IncompatibleError, PluginError
from rase_core.hookspecs import hookimpl
from rase_core.protocols.batch import Batch
from rase_core.protocols.candidates import Candidates
from rase_core.protocols.data import Data, Table
from rase_core.protocols.distribution import Context
from rase_core.protocols.events import RoundResult, Run, RunRecord
from rase_core.protocols.learner import Learner, Models, TableModels
from rase_core.protocols.storable import Storable
from rase_core.protocols.target import Target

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
    "Storable",
    "Table",
    "TableModels",
    "Target",
    "hookimpl",
]

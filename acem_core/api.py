"""The plugin API: all that a plugin may import from ACEM.

The names in the first group are light. The others load torch or SciPy, so a module that declares
components imports them inside methods, or under `TYPE_CHECKING`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from acem_core.arrays import Bools, Floats, Ints, Pixels, Size
from acem_core.components.hooks import API_VERSION, hookimpl
from acem_core.components.kinds import (
    Backbone,
    Clusterer,
    Component,
    Dataset,
    Encoder,
    Filter,
    Head,
    Segmenter,
    Space,
)
from acem_core.concepts.clusters import Cluster, Dropped
from acem_core.data.dataset import Data, ImageSource, Split
from acem_core.errors import AcemError, listed, nearest
from acem_core.progress import progress
from acem_core.recipe.model import load_recipe

if TYPE_CHECKING:
    from acem_core.concepts.bank import ConceptBank
    from acem_core.concepts.filtering import FilterContext
    from acem_core.data.folders import find_labelled, readable, unify
    from acem_core.data.splitting import make_splits, split_name
    from acem_core.features.batch import Features
    from acem_core.features.network import Activations, Network, NetworkContext
    from acem_core.features.readout import pool
    from acem_core.features.table import FeatureTable
    from acem_core.heads.blackbox import BlackBox
    from acem_core.heads.bottleneck import Bottleneck, Detection, Shape, Targets
    from acem_core.heads.task import Examples, Task

_HEAVY = {
    "concepts.bank": ("ConceptBank",),
    "concepts.filtering": ("FilterContext",),
    "data.folders": ("find_labelled", "readable", "unify"),
    "data.splitting": ("make_splits", "split_name"),
    "features.batch": ("Features",),
    "features.network": ("Activations", "Network", "NetworkContext"),
    "features.readout": ("pool",),
    "features.table": ("FeatureTable",),
    "heads.blackbox": ("BlackBox",),
    "heads.bottleneck": ("Bottleneck", "Detection", "Shape", "Targets"),
    "heads.task": ("Examples", "Task"),
}

__all__ = [
    "API_VERSION", "AcemError", "Activations", "Backbone", "BlackBox", "Bools", "Bottleneck",
    "Cluster", "Clusterer", "Component", "ConceptBank", "Data", "Dataset", "Detection", "Dropped",
    "Encoder", "Examples", "FeatureTable", "Features", "Filter", "FilterContext", "Floats", "Head",
    "ImageSource", "Ints", "Network", "NetworkContext", "Pixels", "Segmenter", "Shape", "Size",
    "Space", "Split", "Targets", "Task", "find_labelled", "hookimpl", "listed", "load_recipe",
    "make_splits", "nearest", "pool", "progress", "readable", "split_name", "unify",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    for module, names in _HEAVY.items():
        if name in names:
            return getattr(import_module(f"acem_core.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

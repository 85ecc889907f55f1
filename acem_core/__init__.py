"""Automatic Concept Embedding Models: discover visual concepts, and classify with them."""

import time
from importlib import import_module
from typing import TYPE_CHECKING, Any

from acem_core.errors import AcemError

if TYPE_CHECKING:
    from acem_core.comparison.study import compare
    from acem_core.evaluation.assessment import assess
    from acem_core.model.loading import load
    from acem_core.runs.refit import refit
    from acem_core.runs.running import run

__version__ = "0.1.0"
__all__ = ["AcemError", "assess", "compare", "load", "refit", "run"]

IMPORTED_AT = time.time()
"""A source file that is newer may not be the code that runs."""

# Imported on first use, so that importing the package loads neither torch nor MLflow.
_MODULES = {
    "assess": "evaluation.assessment",
    "refit": "runs.refit",
    "compare": "comparison.study",
    "load": "model.loading",
    "run": "runs.running",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"acem_core.{_MODULES[name]}"), name)

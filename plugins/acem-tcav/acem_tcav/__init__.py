"""Registers the `tcav` filter and the `cub-tcav` recipe with ACEM."""

from pathlib import Path

from acem_core.api import Filter, hookimpl
from acem_tcav.filter import Tcav

ACEM_API = 1


@hookimpl
def acem_filters() -> list[type[Filter]]:
    return [Tcav]


@hookimpl
def acem_recipes() -> list[Path]:
    return sorted(Path(__file__).parent.glob("*.yaml"))

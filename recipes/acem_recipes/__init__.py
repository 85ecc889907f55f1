"""The bundled recipes."""

from pathlib import Path

from acem_core.api import hookimpl

ACEM_API = 1


@hookimpl
def acem_recipes() -> list[Path]:
    return sorted(Path(__file__).parent.glob("*.yaml"))

"""The pages, style and scripts of the report and the workbench. They need no build step."""

from importlib.resources import files

_SHARED = ("elements.js", "gallery.js", "decision.js")
_SCRIPTS = {
    "report": (*_SHARED, "charts.js", "report.js"),
    "workbench": (*_SHARED, "requests.js", "repair.js", "questioning.js", "workbench.js"),
}


def read(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="utf-8")


def script(page: str) -> str:
    """A page's scripts as one, which share a scope: an offline file cannot import modules."""
    return "\n".join(['"use strict";', *map(read, _SCRIPTS[page])])

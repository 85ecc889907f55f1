"""The error for problems that a user can fix."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

LISTED = 20
PLUGIN_CHANGED = (
    "Restore the plugin as it was when the model was saved, or train again. A plugin keeps old "
    "models working with `state_version` and `upgrade`."
)


class AcemError(Exception):
    """Says what is wrong, where, and what to do. The command line shows it and exits with 2."""


def nearest(name: str, valid: Iterable[str]) -> str:
    """A sentence that offers the valid name closest to `name`, or all of them if none is close."""
    names = sorted(valid)
    if close := get_close_matches(name.lower(), names, n=1):
        return f"Did you mean '{close[0]}'?"
    return f"Choose from: {', '.join(names)}." if names else "There are none to choose from."


def listed(items: Sequence[object], separator: str = ", ") -> str:
    """The first few items for a message, and how many more there are."""
    more = [f"and {len(items) - LISTED} more"] if len(items) > LISTED else []
    return separator.join([*map(str, items[:LISTED]), *more])

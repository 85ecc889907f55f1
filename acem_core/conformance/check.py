"""What a check is, and how it fails."""

from collections.abc import Callable
from typing import Any, TypeAlias

Check: TypeAlias = Callable[[Any], None]


class ConformanceError(AssertionError):
    """A component breaks a promise of its kind."""


def require(condition: object, promise: str) -> None:
    if not condition:
        raise ConformanceError(promise)

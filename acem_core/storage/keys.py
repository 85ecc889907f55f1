"""Cache keys, which cover everything that shapes a result: settings, code and libraries."""

import hashlib
import json
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np

from acem_core.components.kinds import Component
from acem_core.storage.sources import class_files, content, option_files

_CORE = Path(__file__).parents[1]


def digest(*parts: Any) -> str:
    """Of JSON values, arrays and components, nested in any way."""
    text = json.dumps(parts, sort_keys=True, default=_as_json)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _as_json(value: Any) -> Any:
    if isinstance(value, Component):
        files = [content(file).checksum for file in option_files(value)]
        return [code_digest(type(value)), value.model_dump(mode="json"), files]
    if isinstance(value, np.ndarray):
        return [value.shape, str(value.dtype), hashlib.sha256(value.tobytes()).hexdigest()]
    return value.model_dump(mode="json")


@cache
def core_digest(*patterns: str) -> str:
    """Of the core's modules that match, and of the versions of the libraries they import."""
    return _with_libraries(file for pattern in patterns for file in _CORE.glob(pattern))


def code_digest(component: type) -> str:
    """Of a class's files and libraries. If those are unknown, it holds until `start_afresh`."""
    if (files := class_files(component)) is None:
        return _unique(component)
    return digest(component.__qualname__, _with_libraries(files))


def source_digest(component: Component) -> str:
    """Of its own files alone, so that it is the same on another machine."""
    if (files := class_files(type(component))) is None:
        return uuid4().hex
    return digest(sorted(content(file).checksum for file in [*files, *option_files(component)]))


def start_afresh() -> None:
    """Called as each job begins: the user may have changed anything since the last."""
    _unique.cache_clear()


@cache
def _unique(component: type) -> str:
    return uuid4().hex


def _with_libraries(files: Iterable[Path]) -> str:
    return digest(sorted(digest(c.checksum, c.library_versions()) for c in map(content, files)))

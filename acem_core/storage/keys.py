"""Cache keys, which cover everything that shapes a result: settings, code and libraries."""

import ast
import hashlib
import json
import sys
from collections.abc import Iterator
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np

from acem_core.components.kinds import Component

_CORE = Path(__file__).parents[1]
_DISTRIBUTIONS = {"PIL": "pillow", "skimage": "scikit-image", "sklearn": "scikit-learn"}


def digest(*parts: Any) -> str:
    """Of JSON values, arrays and components, nested in any way."""
    text = json.dumps(parts, sort_keys=True, default=_as_json)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _as_json(value: Any) -> Any:
    if isinstance(value, Component):
        return [code_digest(type(value)), value.model_dump(mode="json")]
    if isinstance(value, np.ndarray):
        return [value.shape, str(value.dtype), hashlib.sha256(value.tobytes()).hexdigest()]
    return value.model_dump(mode="json")


@cache
def core_digest(*patterns: str) -> str:
    """Of the core's modules that match, and of the versions of the libraries they import."""
    files = sorted(file for pattern in patterns for file in _CORE.glob(pattern))
    return digest([_module_digest(file) for file in files])


@cache
def code_digest(component: type) -> str:
    """Of the modules that define a class and its bases, and of all that those import from their
    own package. A class without a file, as in a notebook, matches only itself."""
    files: set[Path] = set()
    for base in component.__mro__:
        package = base.__module__.partition(".")[0]
        if package in ("acem_core", "pydantic", "torch", *sys.stdlib_module_names):
            continue
        file = getattr(sys.modules.get(base.__module__), "__file__", None)
        if file is None or not file.endswith(".py") or "<locals>" in base.__qualname__:
            return uuid4().hex
        depth = base.__module__.count(".") + file.endswith("__init__.py")
        _collect(Path(file), Path(file).parents[depth], package, files)
    return digest(component.__qualname__, sorted(_module_digest(file) for file in files))


def _collect(file: Path, root: Path, package: str, files: set[Path]) -> None:
    if file in files or not file.is_file():
        return
    files.add(file)
    for level, name in _imports(file):
        if level or name.partition(".")[0] == package or package == "__main__":
            path = (file.parents[level - 1] if level else root).joinpath(*name.split("."))
            for module in (path.with_name(f"{path.name}.py"), path / "__init__.py"):
                _collect(module, root, package, files)


@cache
def _tree(file: Path) -> ast.Module:
    return ast.parse(file.read_bytes())


def _imports(file: Path) -> Iterator[tuple[int, str]]:
    for node in ast.walk(_tree(file)):
        if isinstance(node, ast.Import):
            yield from ((0, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.level, node.module or ""
            yield from ((node.level, f"{node.module or ''}.{alias.name}") for alias in node.names)


@cache
def _module_digest(file: Path) -> str:
    """Of the syntax tree, so that comments and layout do not count."""
    libraries = {name.partition(".")[0] for level, name in _imports(file) if not level}
    libraries -= {"acem_core", *sys.stdlib_module_names}
    return digest(ast.dump(_tree(file)), {name: _version(name) for name in libraries})


@cache
def _version(library: str) -> str | None:
    try:
        return version(_DISTRIBUTIONS.get(library, library))
    except PackageNotFoundError:
        return None

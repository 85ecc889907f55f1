"""The files that a component's behaviour comes from, and what they hold."""

import ast
import hashlib
import sys
import time
from collections.abc import Iterator, Mapping
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import NamedTuple

from acem_core import IMPORTED_AT
from acem_core.components.kinds import Component, Dataset
from acem_core.components.registry import installed

_DISTRIBUTIONS = {"PIL": "pillow", "skimage": "scikit-image", "sklearn": "scikit-learn"}


class Content(NamedTuple):
    checksum: str
    """For a module, of the syntax tree, so that comments and layout do not count."""
    imports: tuple[tuple[int, str], ...] = ()
    """Each one's number of leading dots, and its name."""

    def library_versions(self) -> dict[str, str | None]:
        names = {name.partition(".")[0] for level, name in self.imports if not level}
        return {name: _version(name) for name in names - {"acem_core", *sys.stdlib_module_names}}


def content(file: Path) -> Content:
    return _read(file, file.stat().st_mtime_ns)


def class_files(component: type) -> set[Path] | None:
    """The modules that define a class and its bases, all that those import from their own package
    or folder, and the package's data files.

    None if these may not be what runs: a script, a notebook or a function can change what its class
    sees, and a file that was edited under a running program may or may not have been loaded again.
    """
    files = _find(component)
    return None if files is None or any(map(_edited, files)) else files


def option_files(component: Component) -> list[Path]:
    """Those that its options name. A data set is known by what it loads instead."""
    paths = () if isinstance(component, Dataset) else _paths(component.model_dump())
    return [path for path in paths if path.is_file()]


def _paths(value: object) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _paths(item)


@cache
def _find(component: type) -> set[Path] | None:
    files: set[Path] = set()
    for base in component.__mro__:
        package = base.__module__.partition(".")[0]
        if package in ("acem_core", "pydantic", "torch", *sys.stdlib_module_names):
            continue
        file = getattr(sys.modules.get(base.__module__), "__file__", None) or ""
        if package == "__main__" or not file.endswith(".py") or "<locals>" in base.__qualname__:
            return None
        depth = base.__module__.count(".") + file.endswith("__init__.py")
        root = Path(file).parents[depth]
        _collect(Path(file), root, package, files)
        files.update(_data(root / package) if depth else ())
    return files or None


def _collect(file: Path, root: Path, package: str, files: set[Path]) -> None:
    if file in files or not file.is_file():
        return
    files.add(file)
    for level, name in content(file).imports:
        if level or name.partition(".")[0] == package:
            path = (file.parents[level - 1] if level else root).joinpath(*name.split("."))
            for module in (path.with_name(f"{path.name}.py"), path / "__init__.py"):
                _collect(module, root, package, files)
        elif file.parent == root:
            _collect(root / f"{name}.py", root, package, files)


def _data(package: Path) -> Iterator[Path]:
    recipes = {entry.value for entry in installed().recipes}
    for file in package.rglob("*"):
        hidden = any(part.startswith((".", "__")) for part in file.relative_to(package).parts)
        if not hidden and file.suffix != ".py" and file not in recipes and file.is_file():
            yield file


def _edited(file: Path) -> bool:
    return not file.exists() or IMPORTED_AT <= file.stat().st_mtime <= time.time()


@cache
def _read(file: Path, changed_at: int) -> Content:
    if file.suffix != ".py":
        with file.open("rb") as stream:
            return Content(hashlib.file_digest(stream, "sha256").hexdigest())
    tree = ast.parse(file.read_bytes())
    return Content(hashlib.sha256(ast.dump(tree).encode()).hexdigest(), tuple(_imports(tree)))


def _imports(tree: ast.Module) -> Iterator[tuple[int, str]]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((0, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.level, node.module or ""
            yield from ((node.level, f"{node.module or ''}.{alias.name}") for alias in node.names)


@cache
def _version(library: str) -> str | None:
    try:
        return version(_DISTRIBUTIONS.get(library, library))
    except PackageNotFoundError:
        return None

"""How defaults, extended recipes and overrides combine into one mapping."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from acem_core.components.kinds import Component
from acem_core.components.registry import Registry
from acem_core.errors import AcemError
from acem_core.recipe.reading import MAX_DEPTH, parse, read_file

RecipeSource: TypeAlias = str | Path | Mapping[str, Any]
"""A file, the name of a bundled recipe, or the recipe's content."""
Overrides: TypeAlias = Sequence[str] | Mapping[str, Any]
"""`key=value` strings, or values by dotted key."""

DEFAULTS = "defaults"


def stack(source: RecipeSource, overrides: Overrides, registry: Registry) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for layer in [read_file(registry.recipe(DEFAULTS)), *_lineage(source, registry)]:
        values = merge(values, layer)
    pairs = by_key(overrides)
    # `use` resets its block, so it goes first wherever it stands among the overrides.
    for key in sorted(pairs, key=lambda key: key.removesuffix(".use").count(".")):
        values = _override(values, key.split("."), pairs[key], key)
    return values


def merge(base: Any, layer: Any) -> Any:
    """Mappings merge, all else replaces, and another `use` starts its block afresh."""
    base = _spelt_out(base)
    if not isinstance(base, Mapping) or not isinstance(layer, Mapping):
        return layer
    if "use" in layer and _plain(layer["use"]) != _plain(base.get("use")):
        return dict(layer)
    return {**base, **{key: merge(base.get(key), value) for key, value in layer.items()}}


def by_key(overrides: Overrides) -> dict[str, Any]:
    if isinstance(overrides, Mapping):
        return dict(overrides)
    pairs = {}
    for text in [overrides] if isinstance(overrides, str) else overrides:
        key, equals, value = text.partition("=")
        if not equals or not key.strip():
            raise AcemError(f"'{text}' is not an override. Write key=value, such as seed=1.")
        pairs[key.strip()] = parse_value(value, key)
    return pairs


def dataset_only(overrides: Overrides) -> dict[str, Any]:
    """For commands that take a trained model."""
    changes = by_key(overrides)
    if others := [key for key in changes if not key.startswith("dataset.")]:
        raise AcemError(f"{others[0]}: only dataset options apply, since the model is fixed.")
    return changes


def parse_value(text: str, key: str) -> Any:
    """A value from the command line: YAML if it opens a list, mapping or quote, else one scalar,
    so that a path or a name may hold `#`, `: ` or `*`."""
    if not text.startswith(("[", "{", '"', "'")) and not text.replace(".", "").isalnum():
        return text if text else None
    return parse(text, key, Path.cwd())


def _spelt_out(value: Any) -> Any:
    """A component or its class, given in Python, as a block whose options can be changed."""
    if isinstance(value, Component):
        return {"use": type(value), **dict(value)}
    return {"use": value} if isinstance(value, type) else value


def _plain(use: object) -> str:
    return str(getattr(use, "name", use)).rpartition(":")[2]


def _override(base: Any, path: list[str], value: Any, key: str) -> Any:
    if len(path) > MAX_DEPTH:
        raise AcemError(f"{key[:80]}: nested more than {MAX_DEPTH} deep.")
    if not path:
        return merge(base, value)
    (step, *rest), base = path, _spelt_out(base)
    if isinstance(base, list):
        if not step.isdecimal() or int(step) >= len(base):
            raise AcemError(f"{key}: '{step}' is not a position in a list of {len(base)} (from 0).")
        changed = _override(base[int(step)], rest, value, key)
        return [changed if index == int(step) else item for index, item in enumerate(base)]
    block = base if isinstance(base, Mapping) else {}
    if not rest:
        return merge(block, {step: value})
    return {**block, step: _override(block.get(step), rest, value, key)}


def _lineage(source: RecipeSource, registry: Registry) -> list[dict[str, Any]]:
    """The recipe and all it extends, the most basic first."""
    layers: list[dict[str, Any]] = []
    seen: list[Path] = []
    folder = Path.cwd()
    current: Any = source
    while current is not None:
        if isinstance(current, Mapping) and not layers:
            layer = dict(current)
        else:
            path = _locate(current, folder, registry)
            if path in seen or len(seen) >= MAX_DEPTH:
                chain = " -> ".join(file.name for file in [*seen, path])
                raise AcemError(f"extends: goes round in a circle or too deep: {chain}.")
            seen.append(path)
            layer, folder = read_file(path), path.parent
        current = layer.pop("extends", None)
        layers.insert(0, layer)
    return layers


def _locate(source: object, folder: Path, registry: Registry) -> Path:
    if not isinstance(source, str | Path):
        raise AcemError("extends: name one recipe, by its file or its bundled name.")
    path = folder / Path(source).expanduser()
    if path.is_file() or path.suffix.lower() in (".yaml", ".yml"):
        return path.resolve()
    return registry.recipe(str(source))

"""From recipes, their variants and lists of values to the candidates of a comparison."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, TypeAlias

from acem_core.components.kinds import Component
from acem_core.errors import AcemError, nearest
from acem_core.recipe.layers import RecipeSource, parse_value
from acem_core.recipe.model import Recipe, load_recipe

Grid: TypeAlias = Sequence[str] | Mapping[str, Sequence[Any]]
"""`key=a,b` strings, or lists of values by dotted key."""

MAX_CANDIDATES = 1000


@dataclass(frozen=True)
class Candidate:
    name: str
    recipes: list[Recipe]
    """One for each seed."""


def plan(
    sources: Sequence[RecipeSource],
    grid: Grid,
    seeds: int,
    variants: Sequence[str],
    control: bool,
    components: Iterable[type[Component]],
) -> list[Candidate]:
    """Every candidate is checked before any runs. One that repeats an earlier one is left out."""
    if not sources or seeds < 1:
        raise AcemError("Name at least one recipe, and one or more seeds.")
    components = list(components)
    candidates: dict[str, Candidate] = {}
    for source, name, changes in _combinations(sources, _axes(grid), variants, components):
        rows = [(name, changes)]
        if control and (recipe := load_recipe(source, changes, components)).head.has_concepts:
            rows.append((f"{name} (random concepts)", changes | _control(recipe)))
        for label, overrides in rows:
            first = load_recipe(source, overrides, components)
            while label in (candidate.name for candidate in candidates.values()):
                label += "'"
            recipes = [
                load_recipe(
                    source,
                    overrides | {"seed": seed, "tracking.run_name": f"{label}, seed {seed}"},
                    components,
                )
                for seed in range(first.seed, first.seed + seeds)
            ]
            candidates.setdefault(first.to_yaml(), Candidate(label, recipes))
    return list(candidates.values())


def _control(recipe: Recipe) -> dict[str, Any]:
    """The changes that put as many random concepts in the place of the recipe's."""
    changes: dict[str, Any] = {"concepts.source": "random"}
    if recipe.concepts.source == "annotated" and (names := recipe.dataset.load().concept_names):
        changes["concepts.count"] = len(names)
    return changes


def _combinations(
    sources: Sequence[RecipeSource],
    axes: dict[str, list[tuple[str, Any]]],
    only: Sequence[str],
    components: list[type[Component]],
) -> Iterator[tuple[RecipeSource, str, dict[str, Any]]]:
    firsts = {key: values[0][1] for key, values in axes.items()}
    bases = [load_recipe(source, firsts, components) for source in sources]
    known = {name for base in bases for name in base.variants}
    if unknown := set(only) - known:
        raise AcemError(f"No variant is named '{min(unknown)}'. {nearest(min(unknown), known)}")
    count = 0
    for source, base in zip(sources, bases, strict=True):
        named = {name: v for name, v in base.variants.items() if not only or name in only}
        for (variant, changes), *values in product((named or {"": {}}).items(), *axes.values()):
            if (count := count + 1) > MAX_CANDIDATES:
                raise AcemError(f"That is more than {MAX_CANDIDATES} combinations. List fewer.")
            chosen = dict(zip(axes, values, strict=True))
            words = [base.name if len(sources) > 1 else "", variant]
            words += [f"{key}={text}" for key, (text, _) in chosen.items() if len(axes[key]) > 1]
            name = " ".join(filter(None, words)) or base.name
            yield source, name, changes | {key: value for key, (_, value) in chosen.items()}


def _axes(grid: Grid) -> dict[str, list[tuple[str, Any]]]:
    """For each key, its values and how to show them."""
    if isinstance(grid, Mapping):
        lists = {k: v if isinstance(v, list | tuple) and v else [v] for k, v in grid.items()}
        return {key: [(_shown(v), v) for v in each] for key, each in lists.items()}
    axes = {}
    for text in grid:
        key, _, values = text.partition("=")
        axes[key.strip()] = [(part, parse_value(part, key)) for part in _alternatives(values)]
    return axes


def _shown(value: object) -> str:
    if isinstance(value, Component) and (options := value.model_dump(exclude_defaults=True)):
        return f"{value.name}({', '.join(f'{key}={each}' for key, each in options.items())})"
    return str(getattr(value, "name", value))


def _alternatives(text: str) -> list[str]:
    """Split at the commas that are outside brackets and quotes."""
    parts, depth, quote = [""], 0, ""
    for character in text:
        if quote:
            quote = "" if character == quote else quote
        elif character in "\"'" and (depth or not parts[-1]):
            quote = character
        else:
            depth += (character in "[{") - (character in "]}")
        if character == "," and not depth and not quote:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts]

"""The reference of all recipe options, generated from the pydantic fields."""

import inspect
import json

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from acem_core.components.kinds import KINDS
from acem_core.components.registry import Registry
from acem_core.recipe.model import Recipe
from acem_core.settings import Settings

_INTRODUCTION = """# Recipe options

`acem plugins --options` generates this page, with any plugins that are installed. The defaults
are those of each class; `acem recipes defaults` shows what every recipe sets on top of them."""


def reference(registry: Registry) -> str:
    blocks = [_INTRODUCTION]
    for key, field in Recipe.model_fields.items():
        section = field.annotation
        if (
            isinstance(section, type)
            and issubclass(section, Settings)
            and section not in KINDS.values()
        ):
            blocks += [f"## {key}", _table(section, BaseModel)]
    for kind, base in KINDS.items():
        blocks.append(f"## {kind}")
        if base.model_fields:
            blocks += [f"Every {kind} has these options.", _table(base, BaseModel)]
        for entry in registry.of_kind(kind):
            blocks += [f"### {kind}: {entry.name}", inspect.cleandoc(entry.value.__doc__ or "")]
            blocks.append(_table(entry.value, base))
    return "\n\n".join(filter(None, blocks)) + "\n"


def _table(model: type[BaseModel], base: type[BaseModel]) -> str:
    inherited = {} if base is BaseModel else base.model_fields
    rows = []
    for name, field in model.model_fields.items():
        if name in inherited and inherited[name].description == field.description:
            continue
        default = "none"
        if not field.is_required():
            default = (
                f"`{json.dumps(to_jsonable_python(field.get_default(call_default_factory=True)))}`"
            )
        text = field.description or ""
        if choices := [c for c in getattr(field.annotation, "__args__", ()) if isinstance(c, str)]:
            text += f" One of: {', '.join(choices)}."
        rows.append(f"| `{name}` | {default} | {text} |")
    return "\n".join(["| Option | Default | Meaning |", "|---|---|---|", *rows]) if rows else ""

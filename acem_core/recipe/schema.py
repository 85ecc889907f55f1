"""A JSON Schema of recipes with the installed components, for completion in editors."""

from typing import Any

from acem_core.components.registry import Registry
from acem_core.recipe.model import Recipe


def recipe_schema(registry: Registry) -> dict[str, Any]:
    schema = Recipe.model_json_schema()
    schema["properties"]["extends"] = {"type": "string", "description": "The recipe to start from."}
    definitions = schema["$defs"]
    _expand(schema, registry, definitions)
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _expand(node: Any, registry: Registry, definitions: dict[str, Any]) -> None:
    """Replace each kind's placeholder by its components. Nothing is required, since any value
    may come from an extended recipe or the command line."""
    if not isinstance(node, dict):
        return
    if isinstance(node.get("required"), list):
        del node["required"]
    for child in list(node.values()):
        _expand(child, registry, definitions)
    if not isinstance(node.get("kind"), str):
        return
    node["anyOf"] = []
    for entry in registry.of_kind(node.pop("kind")):
        options = entry.value.model_json_schema()
        options.pop("required", None)
        definitions |= options.pop("$defs", {})
        options["properties"]["use"] = {"enum": [entry.name, entry.qualified]}
        node["anyOf"].append(options)

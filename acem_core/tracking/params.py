"""A filled recipe as flat MLflow params."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

MAX_LENGTH = 6000


def flat_params(recipe: Mapping[str, Any]) -> dict[str, str]:
    """Keys as on the command line. Filters go by name, not position, so that the UI lines up the
    same filter in two runs."""
    settings = {key: value for key, value in recipe.items() if key != "tracking"}
    return {safe_key(key): value[:MAX_LENGTH] for key, value in _flatten(settings, "")}


def safe_key(key: str) -> str:
    """MLflow refuses most punctuation in names."""
    return re.sub(r"[^\w./ -]|\.{2,}", "_", key)[:250]


def _flatten(value: Any, key: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, Mapping):
        for name, inner in value.items():
            yield from _flatten(inner, f"{key}.{name}" if key else name)
    elif (
        value and isinstance(value, list) and all(isinstance(v, dict) and "use" in v for v in value)
    ):
        names = [item["use"] for item in value]
        yield key, ", ".join(names)
        for index, item in enumerate(value):
            repeat = f"_{index}" if item["use"] in names[:index] else ""
            options = {name: inner for name, inner in item.items() if name != "use"}
            yield from _flatten(options, f"{key}.{item['use']}{repeat}")
    else:
        yield key, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

"""A plugin package that installs, passes its tests and runs as it is."""

import keyword
import re
from importlib.util import find_spec
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from acem_core.components.hooks import API_VERSION
from acem_core.components.kinds import KINDS
from acem_core.components.registry import installed
from acem_core.errors import AcemError, nearest
from acem_core.storage.atomic import new_folder


def write_package(name: str, kind: str, folder: Path) -> str:
    """Returns the name of its recipe."""
    if kind not in KINDS:
        raise AcemError(f"There is no kind '{kind}'. {nearest(kind, KINDS)}")
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*", name):
        raise AcemError(f"'{name}' is no package name. Use letters, digits and hyphens.")
    module = name.lower().replace("-", "_")
    component = module.removeprefix("acem_")
    taken = component in (entry.name for entry in installed().of_kind(kind))
    if taken or keyword.iskeyword(module) or find_spec(module) or not component[0].isalpha():
        raise AcemError(f"The name '{name}' is taken or reserved. Try one like acem-my-{kind}.")
    recipe = f"{component.replace('_', '-')}-demo"
    values = {
        "distribution": name,
        "module": module,
        "component": component,
        "cls": component.title().replace("_", "") + KINDS[kind].__name__,
        "kind": kind,
        "base": KINDS[kind].__name__,
        "recipe": recipe,
        "api": API_VERSION,
    }
    files = {
        "pyproject.toml": "pyproject",
        "README.md": "readme",
        f"{module}/__init__.py": "plugin",
        f"{module}/{kind}.py": kind,
        f"{module}/{recipe}.yaml": "recipe",
        f"tests/test_{module}.py": "test",
    }
    if kind in ("space", "encoder", "head"):
        files[f"{module}/module.py"] = f"{kind}_module"
    loader = PackageLoader("acem_core.scaffold")
    templates = Environment(loader=loader, undefined=StrictUndefined, keep_trailing_newline=True)
    with new_folder(folder) as partial:
        for path, template in files.items():
            (partial / path).parent.mkdir(exist_ok=True)
            text = templates.get_template(f"{template}.jinja").render(values)
            (partial / path).write_text(text, encoding="utf-8")
    return recipe

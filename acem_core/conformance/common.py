"""Checks for components of every kind."""

import os
import subprocess
import sys
from functools import cache

from acem_core.components.kinds import Component
from acem_core.conformance.check import Check, require


def is_documented(component: Component) -> None:
    require(type(component).__doc__, "Give the class a docstring: `acem plugins` shows it.")
    bare = [name for name, field in type(component).model_fields.items() if not field.description]
    require(not bare, f"Give these options a description: {', '.join(bare)}.")


def options_survive_json(component: Component) -> None:
    again = type(component).model_validate_json(component.model_dump_json())
    require(again == component, "Its options must read back the same, as in a saved model.")


def imports_lightly(component: Component) -> None:
    module = type(component).__module__
    require(
        module == "__main__" or not _loads_torch(module),
        f"Importing {module} loads torch or MLflow, which slows every command. "
        "Import them inside methods.",
    )


@cache
def _loads_torch(module: str) -> bool:
    code = f"import sys, {module}; print('torch' in sys.modules or 'mlflow' in sys.modules)"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, env=environment)
    return result.stdout.strip().endswith(b"True")


COMPONENT: list[Check] = [is_documented, options_survive_json, imports_lightly]

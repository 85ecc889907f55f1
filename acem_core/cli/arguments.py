"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

from acem_core.errors import AcemError

RecipeName = Annotated[str, typer.Argument(help="A YAML file, or a name from `acem recipes`.")]
OverrideList = Annotated[
    list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Changes to the recipe.")
]
MovedData = Annotated[
    list[str] | None,
    typer.Argument(metavar="[dataset.path=NEW]", help="Where the data is, if it has moved."),
]
RunFolder = Annotated[Path, typer.Argument(help="The folder of a finished run.")]
ModelName = Annotated[str, typer.Argument(help="A run's `model` folder, or an MLflow URI.")]
SetConcepts = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="ID=0|1", help="Set a concept, by id or name. Repeatable."),
]


def interventions(settings: list[str] | None) -> dict[str, float]:
    values = {}
    for setting in settings or ():
        concept, _, value = setting.rpartition("=")
        try:
            values[concept] = float(value if concept else "")
        except ValueError:
            raise AcemError(f"--set {setting}: write ID=0 or ID=1, such as --set 3=1.") from None
    return values

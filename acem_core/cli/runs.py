"""Commands that train: run, and log."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from acem_core.cli.arguments import OverrideList, RecipeName, RunFolder
from acem_core.recipe.model import load_recipe

if TYPE_CHECKING:
    from acem_core.runs.record import Run

app = typer.Typer()
Out = Annotated[Path | None, typer.Option(help="A new folder. By default, one under runs/.")]


@app.command()
def run(recipe: RecipeName, overrides: OverrideList = None, out: Out = None) -> None:
    """Discover concepts, train a model on them, and log it to MLflow."""
    checked = load_recipe(recipe, overrides or ())
    from acem_core.runs.running import execute

    conclude(execute(checked, out))


@app.command()
def log(folder: RunFolder) -> None:
    """Send a finished run to MLflow, or complete one that lost its server midway."""
    from acem_core.runs.record import Run
    from acem_core.tracking.store import how_to_view
    from acem_core.tracking.tracker import log_finished

    print(f"Logged as run {log_finished(Run(folder))}. To see it: {how_to_view()}")


def conclude(finished: "Run") -> None:
    from acem_core.runs.summary import summarise
    from acem_core.tracking.store import how_to_view

    folder = finished.folder
    print(*finished.record.notes, *summarise(finished.metrics), sep="\n")
    print(f"\nSaved in {folder} ({finished.metrics['time/total_s']:.0f} s). To see the results:")
    print(f"  acem predict {folder / 'model'} IMAGE")
    if finished.record.run_id:
        print(f"  {how_to_view()}")

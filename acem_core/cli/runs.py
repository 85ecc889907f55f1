"""Commands that train, and log what was trained."""

import re
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from acem_core.cli.arguments import MovedData, OverrideList, RecipeName, RunFolder
from acem_core.errors import AcemError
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
def compare(
    arguments: Annotated[
        list[str],
        typer.Argument(metavar="RECIPE... [KEY=A,B]...", help="Recipes, and values to try."),
    ],
    seeds: Annotated[int, typer.Option(min=1, help="Runs of each candidate.")] = 1,
    variant: Annotated[
        list[str] | None, typer.Option(help="Only this one of the recipe's variants. Repeatable.")
    ] = None,
    control: Annotated[bool, typer.Option("--control", help="Also try random concepts.")] = False,
    out: Annotated[Path | None, typer.Option(help="A new folder, or one to resume.")] = None,
) -> None:
    """Run recipes, their variants and combinations of values, and rank them on validation data."""
    from acem_core.comparison.study import compare
    from acem_core.comparison.tables import as_text

    grid = [text for text in arguments if "=" in text and not Path(text).is_file()]
    recipes = [text for text in arguments if text not in grid]
    done = compare(recipes, grid, seeds=seeds, variants=variant or (), control=control, out=out)
    print(as_text(done.results))
    print(f"\nThe runs and tables are in {done.folder}.")
    if done.failures:
        raise AcemError(f"These runs failed, as shown above: {'; '.join(done.failures)}.")


@app.command()
def refit(
    folder: RunFolder,
    drop: Annotated[
        list[str], typer.Option(help="A concept's id or name, or ids such as 1,5. Repeatable.")
    ],
    overrides: MovedData = None,
    out: Out = None,
) -> None:
    """Train a run's model again without some concepts, or the cues behind them."""
    from acem_core.model.concepts import IDS
    from acem_core.runs.refit import refit

    lists = (text.split(",") if re.fullmatch(IDS, text) else [text] for text in drop)
    conclude(refit(folder, list(chain.from_iterable(lists)), out, overrides or ()))


@app.command()
def log(folder: RunFolder) -> None:
    """Send a finished run to MLflow, or complete one that lost its server midway."""
    from acem_core.runs.record import Run
    from acem_core.tracking.store import how_to_view
    from acem_core.tracking.tracker import log_finished

    print(f"Logged as run {log_finished(Run(folder))}. To see it: {how_to_view()}")


def conclude(finished: "Run") -> None:
    from acem_core.runs.record import REPORT
    from acem_core.runs.summary import summarise
    from acem_core.tracking.store import how_to_view

    folder = finished.folder
    print(*finished.record.notes, *summarise(finished.metrics), sep="\n")
    print(f"\nSaved in {folder} ({finished.metrics['time/total_s']:.0f} s). To see the results:")
    print(f"  open {folder / REPORT} in a browser")
    print(f"  acem serve {folder}")
    print(f"  acem explain {folder / 'model'} IMAGE")
    if finished.record.run_id:
        print(f"  {how_to_view()}")

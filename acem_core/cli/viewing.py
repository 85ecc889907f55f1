"""Commands that show a model: explain, report and serve."""

from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from acem_core.cli.arguments import ModelName, MovedData, RunFolder, SetConcepts, interventions

app = typer.Typer()


@app.command()
def explain(
    model: ModelName,
    image: Annotated[Path, typer.Argument(help="One image file.")],
    settings: SetConcepts = None,
    out: Annotated[
        Path | None,
        typer.Option(help="A .png, .jpg or .webp file. By default, a new one in this folder."),
    ] = None,
) -> None:
    """Draw why an image gets its class, and why not the runner-up."""
    values = interventions(settings)
    from acem_core.explaining.account import percent
    from acem_core.model.loading import load

    loaded = load(model)
    explanation = loaded.explain(image, values)
    out = out or _unused(f"{image.stem}-explained")
    explanation.save(out)
    account = explanation.account
    names = dict(zip(loaded.concepts.ids, loaded.concepts.names, strict=True))
    print(f"Predicted: {account.label} ({percent(account.probability)})")
    for reason in account.deciding:
        print(f"  {reason.mark:1} {reason.amount:+z5.1f}  {names[reason.id]}: {reason.status}")
    print(account.total)
    print(f"Runner-up: {account.rival} ({percent(account.rival_probability)})")
    print(*account.caveats, f"The picture is in {out}.", sep="\n")


@app.command()
def report(folder: RunFolder) -> None:
    """Write a run's report.html again, with the concepts' current names."""
    from acem_core.report.page import write_report
    from acem_core.runs.record import Run

    print(f"Wrote {write_report(Run(folder))}. Open it in a browser.")


@app.command()
def serve(
    folder: RunFolder,
    overrides: MovedData = None,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="By default 8642, or else any free one.")
    ] = None,
) -> None:
    """Open the workbench: question the model, name its concepts, reject one and refit."""
    from acem_core.workbench.server import serve

    serve(folder, port, overrides or ())


def _unused(stem: str) -> Path:
    paths = (Path(f"{stem}-{number}.png" if number > 1 else f"{stem}.png") for number in count(1))
    return next(path for path in paths if not path.exists())

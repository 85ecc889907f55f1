"""Commands that use a saved model."""

import csv
import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from acem_core.cli.arguments import ModelName, SetConcepts, interventions
from acem_core.errors import AcemError
from acem_core.progress import note
from acem_core.spreadsheet import as_cell

app = typer.Typer()
AsJson = Annotated[bool, typer.Option("--json", help="Write JSON, a line a result.")]


@app.command()
def predict(
    model: ModelName,
    paths: Annotated[list[Path], typer.Argument(help="Image files, or folders of them.")],
    settings: SetConcepts = None,
    as_json: AsJson = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Write a table, a row an image.")] = False,
) -> None:
    """Classify images. An unreadable file is reported, and the others are still classified."""
    values = interventions(settings)
    if as_json and as_csv:
        raise AcemError("Choose --json or --csv, not both.")
    from acem_core.model.loading import load

    loaded = load(model)
    loaded.concepts.interventions(values)  # A mistake here should come before any output.
    table = csv.writer(sys.stdout, lineterminator="\n")
    if as_csv:
        columns = [
            f"{n} {of}" for n in loaded.concepts.names for of in ("probability", "contribution")
        ]
        table.writerow(map(as_cell, ["path", "label", "probability", "error", *columns]))
    failed = False
    for each in loaded.stream(paths, values):
        if each.error:
            note(f"Cannot read {each.path}: {each.error}.")
            failed = True
        if as_json:
            print(json.dumps(each.to_json()))
        elif as_csv:
            numbers = [n for c in each.concepts for n in (c.probability, c.contribution)]
            cells = [each.path, each.label, each.probability, each.error, *numbers]
            table.writerow(map(as_cell, cells + [None] * (len(columns) - len(numbers))))
        elif not each.error:
            top = sorted(each.concepts, key=lambda concept: -concept.contribution)[:3]
            why = ", ".join(
                f"{c.name} {c.contribution:+.1f}" for c in top if c.contribution >= 0.05
            )
            print(f"{each.path}\t{each.label}\t{each.probability:.3f}\t{why}".rstrip())
    if failed:
        raise typer.Exit(2)


@app.command()
def evaluate(
    model: ModelName,
    data: Annotated[Path, typer.Argument(help="A folder with a folder a class, or a CSV table.")],
    overrides: Annotated[
        list[str] | None, typer.Argument(metavar="[dataset.KEY=VALUE]...", help="How to read it.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Score a saved model on other labelled images."""
    from acem_core.evaluation.assessment import assess

    found = assess(model, data, overrides or ())
    for text in found.notes + [f"Cannot read {p}: {why}." for p, why in found.unreadable.items()]:
        note(text)
    if as_json:
        print(json.dumps(asdict(found)))
        return
    low, high = found.interval
    print(
        f"Accuracy {found.accuracy:.1%} on {found.images:,} images (95%: {low:.1%} to {high:.1%})."
    )
    print(f"With each class counted equally, {found.balanced_accuracy:.1%}.")
    if found.learnt_from:
        print(f"That flatters it: it was trained or validated on {found.learnt_from:,} of them.")
    if found.learnt_from and found.unseen_accuracy is not None:
        others = found.images - found.learnt_from
        print(f"On the other {others:,} it gets {found.unseen_accuracy:.1%}.")
    print("\nimages  precision  recall  class")
    for each in found.classes:
        precision, recall = (
            "-" if x is None else f"{x:.1%}" for x in (each.precision, each.recall)
        )
        print(f"{each.images:6}  {precision:>9}  {recall:>6}  {each.label}")
    print(f"\nConcepts more or less common than in the run's test images: {len(found.shifts)}")
    for shift in found.shifts:
        print(f"{shift.before:6.1%} -> {shift.now:6.1%}  {shift.name}")


@app.command()
def export(
    model: ModelName, destination: Annotated[Path, typer.Argument(help="A new folder.")]
) -> None:
    """Write a copy with all its weights, which predicts offline."""
    from acem_core.model.loading import load
    from acem_core.model.saving import save

    save(load(model), destination, self_contained=True)
    print(f"Exported to {destination}.")

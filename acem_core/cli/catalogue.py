"""Commands that check, list and tidy. They load neither torch nor MLflow."""

import json
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from acem_core.cli.arguments import OverrideList, RecipeName
from acem_core.components.kinds import KINDS
from acem_core.components.registry import installed
from acem_core.recipe.layers import by_key
from acem_core.recipe.model import load_recipe
from acem_core.recipe.reference import reference
from acem_core.recipe.schema import recipe_schema

app = typer.Typer()


@app.command()
def validate(
    recipe: RecipeName,
    overrides: OverrideList = None,
    show: Annotated[bool, typer.Option("--show", help="Print it with all defaults.")] = False,
) -> None:
    """Check a recipe, and report all its mistakes at once."""
    checked = load_recipe(recipe, overrides or ())
    for changes in checked.variants.values():
        load_recipe(recipe, changes | by_key(overrides or ()))
    print(checked.to_yaml() if show else f"{recipe} is valid.")


@app.command()
def recipes(name: Annotated[str | None, typer.Argument(help="Print this one.")] = None) -> None:
    """List the bundled recipes, or print one to start your own from."""
    registry = installed()
    if name:
        print(registry.recipe(name).read_text(encoding="utf-8"), end="")
        return
    for entry in registry.recipes:
        first = entry.value.read_text(encoding="utf-8").partition("\n")[0]
        print(f"{entry.name:18}{first.lstrip('# ') if first.startswith('#') else ''}")


@app.command()
def plugins(
    options: Annotated[bool, typer.Option("--options", help="Every option, as Markdown.")] = False,
) -> None:
    """List the installed plugins and their components, and say which are broken."""
    registry = installed()
    if options:
        print(reference(registry), end="")
        return
    print(", ".join(f"{name} {version}" for name, version in registry.versions.items()))
    for kind in KINDS:
        print(f"\n{kind}")
        for entry in registry.of_kind(kind):
            about = (entry.value.__doc__ or "").strip().partition("\n")[0]
            print(f"  {registry.reference(entry.value):14} {entry.distribution:12} {about}")
    if registry.problems:
        print("\nBroken:", *registry.problems, sep="\n  ")


@app.command()
def schema() -> None:
    """Print the JSON Schema of recipes, for completion in an editor."""
    print(json.dumps(recipe_schema(installed()), indent=2))


@app.command()
def new_plugin(
    name: Annotated[str, typer.Argument(help="The package's name, such as acem-stripes.")],
    kind: Annotated[str, typer.Option(help=f"One of: {', '.join(KINDS)}.")],
    out: Annotated[Path | None, typer.Option(help="A new folder. By default, NAME.")] = None,
) -> None:
    """Write a plugin package with a working component, a recipe and tests."""
    from acem_core.scaffold.package import write_package

    folder = out or Path(name)
    recipe = write_package(name, kind, folder)
    print(f"Wrote {folder}. Next:\n  pip install -e {folder.resolve()}\n  acem run {recipe}")


@app.command()
def cache(
    prune: Annotated[
        float | None,
        typer.Option(metavar="GB", min=0, help="Shrink it to this size; 0 empties it."),
    ] = None,
) -> None:
    """Show the cache, or prune it. What a run is using is never removed."""
    from acem_core.storage.cache import Cache

    store = Cache()
    if prune is not None:
        evicted = store.prune(int(prune * 1e9))
        print(f"Removed {len(evicted)} entries, {sum(e.size for e in evicted) / 1e6:,.1f} MB.")
    entries = store.entries()
    for entry in entries:
        used = (
            "in use"
            if entry.in_use
            else f"{datetime.fromtimestamp(entry.last_used):%Y-%m-%d %H:%M}"
        )
        print(f"{entry.folder.name:44}{entry.size / 1e6:10,.1f} MB  {used}")
    total = sum(entry.size for entry in entries)
    print(f"{store.root}: {total / 1e9:.2f} GB, with a limit of {store.limit / 1e9:g} GB.")

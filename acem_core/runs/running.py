"""From a recipe to a run folder and an MLflow run."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from uuid import uuid4

from acem_core.components.kinds import Component
from acem_core.components.registry import BUILT_IN
from acem_core.errors import AcemError
from acem_core.recipe.layers import Overrides, RecipeSource
from acem_core.recipe.model import Recipe, load_recipe
from acem_core.report.page import write_report
from acem_core.runs.clock import Clock
from acem_core.runs.pipeline import Outcome, train
from acem_core.runs.record import Run
from acem_core.runs.workspace import Workspace
from acem_core.runs.writing import write_run
from acem_core.storage.atomic import new_folder, require_free
from acem_core.storage.cache import Cache
from acem_core.storage.keys import start_afresh
from acem_core.tracking.tracker import track


def run(
    recipe: RecipeSource,
    overrides: Overrides = (),
    *,
    out: str | Path | None = None,
    components: Iterable[type[Component]] = (),
) -> Run:
    """Discover concepts, train and evaluate a model, and log it all to MLflow.

    `recipe` is a file, a bundled name or a mapping. `overrides` are `key=value` strings or a
    mapping by dotted key, whose values may be component instances. `out` must be a new folder.
    `components` are classes that the recipe may name although no package provides them.
    """
    start_afresh()
    return execute(load_recipe(recipe, overrides, components), out)


def execute(
    recipe: Recipe,
    out: str | Path | None,
    stages: Callable[[Workspace], Outcome] = train,
    tags: Mapping[str, str] | None = None,
) -> Run:
    folder = (
        Path(out).expanduser() if out else fresh_folder(recipe.tracking.run_name or recipe.name)
    )
    require_free(folder)
    clock = Clock()
    with _suspecting_plugins(recipe), track(recipe, tags or {}) as tracker:
        with Cache() as cache:
            work = Workspace(recipe, cache, clock)
            work.on_curve = tracker.log_curve
            outcome = stages(work)
            with new_folder(folder) as partial:
                write_run(partial, work, outcome, tracker.run_id)
                write_report(Run(partial, recipe.registry))
        finished = Run(folder, recipe.registry)
        tracker.log_run(finished)
    return finished


@contextmanager
def _suspecting_plugins(recipe: Recipe) -> Iterator[None]:
    """A component that returns the wrong thing tends to fail later, inside the core."""
    try:
        yield
    except Exception as error:
        entries = (recipe.registry.entry(type(each)) for each in recipe.components)
        foreign = sorted({each.qualified for each in entries if each.distribution != BUILT_IN})
        if foreign and not isinstance(error, AcemError):
            error.add_note(
                f"This run uses {', '.join(foreign)}. To find a mistake in a component, pass it to "
                "acem_core.conformance.check_component."
            )
        raise


def fresh_folder(name: str) -> Path:
    return Path("runs", f"{slug(name)}-{datetime.now():%Y%m%d-%H%M%S}-{uuid4().hex[:4]}")


def slug(name: str) -> str:
    """A name that is safe as a folder on every system."""
    return re.sub(r"[^A-Za-z0-9_.=]+", "-", name).strip("-.")[:80] or "run"

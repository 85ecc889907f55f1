"""What a finished run started from: its recipe, and its data, which may have moved."""

from contextlib import suppress

from pydantic import ValidationError

from acem_core.components.kinds import Component
from acem_core.data.checks import CheckedData, check
from acem_core.errors import AcemError, listed
from acem_core.model.model import Model
from acem_core.recipe.layers import Overrides, dataset_only
from acem_core.recipe.model import Recipe, RecipeError, load_recipe
from acem_core.runs.record import Run, files_of
from acem_core.settings import SAVED

IF_MOVED = "If the data has moved, add dataset.path=ITS_PLACE to `acem refit` or `acem serve`."


def recipe_of(run: Run, model: Model, overrides: Overrides, name: str) -> Recipe:
    """For a run called `name` on the same data, which `overrides` may say where to find."""
    changes = dataset_only(overrides) | {"tracking.run_name": name}
    stored = run.record.recipe | _as_saved(run, model)
    try:
        return load_recipe(stored, changes, [entry.value for entry in model.registry.components])
    except RecipeError as error:
        hints, moved = [], [key.startswith("dataset.") for key in error.mistakes]
        if any(moved) and not overrides:
            hints.append(IF_MOVED)
        if not all(moved) and (gone := run.record.versions.keys() - model.registry.versions.keys()):
            hints.append(f"The run had plugins that are not installed now: {listed(sorted(gone))}.")
        raise AcemError("\n".join([str(error), *hints])) from None


def _as_saved(run: Run, model: Model) -> dict[str, Component]:
    """The model's components, which are upgraded with their plugins and need no weights file."""
    found: dict[str, Component] = {}
    for kind in ("space", "encoder"):  # The model holds one of them if the two share a network.
        options = dict(run.record.recipe[kind])
        with suppress(AcemError, ValidationError):  # Left for the recipe's own report.
            component = model.registry.component(kind, options.pop("use"))
            found[kind] = component.model_validate(options, context=SAVED)
    head, backbones = model.classifier.head, model.classifier.backbones
    own = (head, backbones.segmenter, backbones.space, backbones.encoder)
    return found | {each.kind: each for each in own if each is not None}


def require_same_data(run: Run, checked: CheckedData) -> None:
    if checked.fingerprint() == run.record.fingerprint:
        return
    before = int(sum(run.metrics[f"data/{split}"] for split in checked.digests))
    now = sum(map(len, checked.digests.values()))
    counts = f" It had {before:,} images, and there are now {now:,}." if now != before else ""
    raise AcemError(
        f"The images or labels have changed since {run.folder} was trained.{counts} "
        "Restore them, or start a new run."
    )


def relocate(run: Run, overrides: Overrides) -> None:
    """Have `run` read its test images from where the data is now. Its folder is not changed."""
    recipe = recipe_of(run, run.model, overrides, run.record.name)
    checked = check(recipe.dataset.load(), recipe.images.skip_damaged)
    require_same_data(run, checked)
    run.record.test_files = files_of(checked.data.test.images, checked.digests["test"])

"""Scoring a saved model on other labelled images."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.stats import binomtest, false_discovery_control, norm

from acem_core.arrays import Ints
from acem_core.data.dataset import Split
from acem_core.data.folders import unify
from acem_core.data.images import content_digest
from acem_core.errors import AcemError, nearest
from acem_core.evaluation.observation import balanced_accuracy
from acem_core.model.loading import load
from acem_core.model.model import Model
from acem_core.progress import progress
from acem_core.recipe.layers import Overrides, dataset_only
from acem_core.recipe.model import RecipeError, load_recipe

SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class ClassScore:
    label: str
    images: int
    precision: float | None
    """None for a class that is never predicted."""
    recall: float | None
    """None for a class without images."""


@dataclass(frozen=True)
class ConceptShift:
    id: int
    name: str
    before: float
    """The share of the run's test images in which it was present."""
    now: float


@dataclass(frozen=True)
class Assessment:
    images: int
    accuracy: float
    interval: tuple[float, float]
    """Wilson's 95% interval."""
    balanced_accuracy: float
    learnt_from: int
    """How many of the images the model was trained or validated on."""
    unseen_accuracy: float | None
    """On the others, if there are any."""
    classes: list[ClassScore]
    shifts: list[ConceptShift]
    """Those too large to be chance, at a false discovery rate of 5%, the largest first."""
    unreadable: dict[str, str]
    notes: list[str]


def assess(model: Model | str | Path, data: str | Path, overrides: Overrides = ()) -> Assessment:
    """On a folder a class, or a table of labels, with any `dataset.` overrides. Of data with
    splits, only the test split (or else val) is used."""
    classes, split, notes = _labelled(Path(data).expanduser(), overrides)
    model = model if isinstance(model, Model) else load(model)
    names = [classes[label] for label in split.labels]
    number = _class_numbers(model.classes, set(names))
    pairs, unseen, unreadable = [], [], {}
    present = np.zeros(len(model.concepts), np.int64)
    with progress("Predicting", len(split)) as advance:
        predictions = model.stream(split.images)
        for image, name, prediction in zip(split.images, names, predictions, strict=True):
            advance(1)
            if prediction.label is None:
                unreadable[str(prediction.path)] = str(prediction.error)
                continue
            pairs.append((number[name], number[prediction.label]))
            unseen.append(content_digest(image) not in model.learnt_from)
            present += np.array([c.probability > 0.5 for c in prediction.concepts], bool)
    if not pairs:
        raise AcemError(f"None of the {len(split)} images in {data} can be read.")
    labels, predicted = np.array(pairs).T
    correct = labels == predicted
    interval = binomtest(int(correct.sum()), len(labels)).proportion_ci(method="wilson")
    counts = (
        np.bincount(x, minlength=len(model.classes)) for x in (labels, predicted, labels[correct])
    )
    return Assessment(
        len(labels),
        float(correct.mean()),
        (float(interval.low), float(interval.high)),
        balanced_accuracy(labels, predicted),
        unseen.count(False),
        float(correct[unseen].mean()) if any(unseen) else None,
        [
            ClassScore(name, true, right / said if said else None, right / true if true else None)
            for name, true, said, right in zip(
                model.classes, *(c.tolist() for c in counts), strict=True
            )
        ],
        _shifts(model, present, len(labels)),
        unreadable,
        notes,
    )


def _labelled(path: Path, overrides: Overrides) -> tuple[tuple[str, ...], Split, list[str]]:
    """The classes, the images to score, and notes."""
    if not path.exists():
        raise AcemError(f"{path} does not exist. Give a folder with a folder a class, or a table.")
    changes = dataset_only(overrides)
    recipe = {"dataset": {"use": "table" if path.is_file() else "folder"}}
    try:
        data = load_recipe(recipe, changes | {"dataset.path": path}).dataset.load_given()
    except RecipeError as error:  # The user has given no recipe.
        raise AcemError("\n".join(error.lines)) from None
    *unused, last = (name for name, split in data.splits.items() if len(split))
    notes = [f"Only the {last} split was used."] if unused else []
    return data.classes, data.splits[last], [*data.notes, *notes]


def _class_numbers(classes: tuple[str, ...], labels: set[str]) -> dict[str, int]:
    number = {name: index for index, name in enumerate(classes)}
    spelling = unify([*classes, *classes, *labels])
    if unknown := sorted(n for n in labels if n not in number and spelling[n] not in number):
        raise AcemError(
            f"The model does not know the class '{unknown[0]}' ({len(unknown)} unknown in all). "
            f"{nearest(unknown[0], classes)[:500]}"
        )
    return {name: number[spelling[name]] for name in labels - set(number)} | number


def _shifts(model: Model, present: Ints, images: int) -> list[ConceptShift]:
    concepts = model.concepts
    if not concepts:
        return []
    before, now = np.array(concepts.seen_in) / concepts.test_images, present / images
    pooled = (np.array(concepts.seen_in) + present) / (concepts.test_images + images)
    spread = np.sqrt(pooled * (1 - pooled) * (1 / concepts.test_images + 1 / images))
    chance = false_discovery_control(2 * norm.sf(np.abs(now - before) / spread.clip(min=1e-12)))
    names = concepts.names
    return [
        ConceptShift(concepts.ids[index], names[index], float(before[index]), float(now[index]))
        for index in np.argsort(-np.abs(now - before), kind="stable")
        if chance[index] < SIGNIFICANCE
    ]

"""The concept labels that a head is trained on."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from acem_core.arrays import Bools, Ints
from acem_core.concepts.bank import ConceptBank
from acem_core.concepts.labelling import label
from acem_core.data.dataset import Data
from acem_core.errors import AcemError
from acem_core.storage.keys import core_digest, digest

if TYPE_CHECKING:
    from acem_core.runs.workspace import Workspace


@dataclass(frozen=True)
class Supervision:
    train: Bools
    """(training images, K)"""
    val: Bools
    bank: ConceptBank | None = None
    names: tuple[str, ...] = ()
    """Of annotated concepts; discovered ones have none until a person gives them one."""
    key: str = ""
    """Stands for the bank in cache keys."""

    def select(self, concepts: Ints) -> Supervision:
        return Supervision(
            self.train[:, concepts],
            self.val[:, concepts],
            None if self.bank is None else self.bank.select(concepts),
            tuple(self.names[index] for index in concepts) if self.names else (),
            digest(self.key, concepts),
        )


def no_concepts(data: Data) -> Supervision:
    return Supervision(np.zeros((len(data.train), 0), bool), np.zeros((len(data.val), 0), bool))


def supervise(work: Workspace) -> Supervision:
    if not work.recipe.head.has_concepts:
        return no_concepts(work.data)
    sources = {"discovered": _discovered, "annotated": _annotated, "random": _random}
    return sources[work.recipe.concepts.source](work)


def _annotated(work: Workspace) -> Supervision:
    train, val = work.data.train.concepts, work.data.val.concepts
    if train is None or val is None:
        raise AcemError(
            f"concepts.source is 'annotated', but this '{work.recipe.dataset.name}' data set has "
            "no concept annotations. Supply them, or set concepts.source=discovered."
        )
    return Supervision(train > 0.5, val > 0.5, names=work.data.concept_names)


def _random(work: Workspace) -> Supervision:
    """Coin flips: as many as the recipe asks for, or else as discovery finds."""
    work.notes.append(
        "This run is a control: its concepts were taught by coin flips, and mean nothing."
    )
    count = work.recipe.concepts.count
    count = len(work.discovery.bank) if count == "auto" else count
    generator = np.random.default_rng(work.recipe.seed)
    train, val = (generator.random((len(s), count)) < 0.5 for s in (work.data.train, work.data.val))
    return Supervision(train, val, names=tuple(f"random {index}" for index in range(count)))


def _discovered(work: Workspace) -> Supervision:
    bank = work.discovery.bank
    if not work.recipe.head.needs_labelling:
        blank = (np.zeros((len(s), len(bank)), bool) for s in (work.data.train, work.data.val))
        return Supervision(next(blank), next(blank), bank, key=work.discovery_key)
    if isinstance(count := work.recipe.concepts.count, int) and count > len(bank.centres):
        raise AcemError(
            f"concepts.count is {count}, but only {len(bank.centres)} clusters passed the filters. "
            "Lower it, set it to auto, or loosen the filters."
        )
    own = work.recipe.concepts.labelling == "own_class"
    labels = (sphere_labels(work, split, own) for split in ("train", "val"))
    everything = Supervision(next(labels), next(labels), bank, key=work.discovery_key)
    varying = np.flatnonzero(everything.train.any(0) & ~everything.train.all(0))
    if not len(varying):
        raise AcemError(
            "Every concept is present in every training image, so none tells the classes apart. "
            "Check that the images differ, or lower concepts.radius_quantile."
        )
    if constant := len(bank) - len(varying):
        work.notes.append(f"Left out {constant} concepts that every training image has.")
    return everything.select(varying)


def sphere_labels(work: Workspace, split: str, own_class: bool) -> Bools:
    """(N, K) for the whole discovered bank."""
    bank, segments = work.discovery.bank, work.table(split, frozenset({"segments"}))
    classes = work.data.splits[split].labels if own_class else None
    key = digest(work.discovery_key, split, own_class, core_digest("runs/supervision.py"))
    with work.clock("label"):
        stored, _ = work.cache.fetch(
            "labels", key, lambda _: ({"labels": label(bank, segments, classes)}, None)
        )
    return stored["labels"]

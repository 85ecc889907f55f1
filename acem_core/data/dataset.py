"""Labelled images, as a data set hands them to the run."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Self, TypeAlias

from acem_core.arrays import Floats, Ints, Pixels

ImageSource: TypeAlias = Path | Pixels
"""An image file, or pixels in memory: (height, width) or (height, width, 3)."""


@dataclass(frozen=True)
class Split:
    """N images with their classes, and any annotations that the data set has.

    Annotations score a model and train the supervised baselines; discovery never sees them.
    Positions are fractions of the upright image's width and height.
    """

    images: Sequence[ImageSource]
    labels: Ints
    """(N,) indices into `Data.classes`."""
    concepts: Floats | None = None
    """(N, true concepts), 0 or 1."""
    boxes: Floats | None = None
    """(N, 4) left, top, right and bottom of the object."""
    parts: Floats | None = None
    """(N, landmarks, 2) x and y; NaN where a landmark is hidden."""

    def __len__(self) -> int:
        return len(self.images)

    def take(self, rows: Ints) -> Self:
        arrays = {
            field.name: value[rows]
            for field in fields(self)
            if field.name != "images" and (value := getattr(self, field.name)) is not None
        }
        return replace(self, images=[self.images[row] for row in rows], **arrays)


@dataclass(frozen=True)
class Data:
    classes: tuple[str, ...]
    train: Split
    val: Split
    test: Split
    concept_names: tuple[str, ...] = ()
    """One for each column of `Split.concepts`."""
    concepts_per_image: bool = True
    """False when true concepts follow from the class label, and so would give it away."""
    part_names: tuple[str, ...] = ()
    """The part that each landmark of `Split.parts` belongs to; names may repeat."""
    notes: tuple[str, ...] = ()
    """What the user should know about these data, such as copies across splits."""

    @property
    def splits(self) -> dict[str, Split]:
        return {"train": self.train, "val": self.val, "test": self.test}

"""Caltech-UCSD Birds (Wah et al. 2011), in the layout of the official archive."""

from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from acem_core.api import AcemError, Data, Dataset, Floats, Split
from acem_plugins.datasets import cub_concepts

_BODY_PARTS = {
    "head": ("beak", "crown", "forehead", "eye", "nape", "throat"),
    "back": ("back",),
    "underside": ("belly", "breast"),
    "wing": ("wing",),
    "leg": ("leg",),
    "tail": ("tail",),
}


class Cub(Dataset):
    """CUB-200-2011 with its official split, boxes, parts and 112 true concepts."""

    name = "cub"
    must_exist = ("path", "concept_table")

    path: Path = Field(description="The `CUB_200_2011` folder, or the one that holds it.")
    val: float = Field(0.2, gt=0, lt=1, description="The share of training images for validation.")
    concept_table: Path | None = Field(
        None,
        description="A CSV file with a `class` column and one for each concept. By default the "
        "archive's attributes are used or, failing those, a `class_concepts*.csv` beside it.",
    )
    attributes: Literal["class", "image"] = Field(
        "class", description="Each class's majority vote, as in Koh et al., or each image's own."
    )

    def load(self) -> Data:
        from acem_core.api import make_splits

        root = self.path / "CUB_200_2011" if (self.path / "CUB_200_2011").is_dir() else self.path
        files, classes = _lines(root / "images.txt"), _lines(root / "classes.txt")
        numbers = {id: number for number, id in enumerate(classes)}
        class_of, trains = (
            _lines(root / "image_class_labels.txt"),
            _lines(root / "train_test_split.txt"),
        )
        try:
            labels = np.array([numbers[int(class_of[id])] for id in files])
            training = np.array([trains[id] == "1" for id in files])
            paths = [root / "images" / name for name in files.values()]
            sizes = np.array([_size(path) for path in paths], np.float32)
            boxes, (parts, part_names) = (
                _boxes(root, list(files), sizes),
                _parts(root, list(files), sizes),
            )
        except (KeyError, ValueError) as error:
            raise AcemError(
                f"The lists in {root} do not agree ({error}). Unpack it again."
            ) from None
        table = self.concept_table
        if table is None and not (root / cub_concepts.VOTES).is_file():
            table = min(root.parent.glob("class_concepts*.csv"), default=None)
        names: tuple[str, ...] = ()
        concepts, per_image = None, self.attributes == "image"
        if per_image or (table is None and (root / cub_concepts.VOTES).is_file()):
            names, concepts = cub_concepts.from_votes(
                root, list(files), labels, training, per_image
            )
        elif table is not None:
            names, by_class = cub_concepts.from_table(table, list(classes.values()))
            concepts = by_class[labels]
        splits = make_splits(
            Split(paths, labels, concepts, boxes, parts),
            seed=self.seed,
            stated=np.where(training, "train", "test").tolist(),
            val=self.val,
        )
        return Data(tuple(classes.values()), *splits, names, per_image, part_names)


def _lines(path: Path) -> dict[int, str]:
    """The archive's lists have an id and a value on each line."""
    try:
        lines = (line.split(maxsplit=1) for line in path.read_text("utf-8-sig").splitlines())
        return {int(id): value.strip() for id, value in filter(None, lines)}
    except (OSError, ValueError) as error:
        raise AcemError(f"Cannot read {path}: {error}. Is dataset.path CUB's folder?") from None


def _size(path: Path) -> tuple[int, int]:
    from PIL import Image

    try:
        with Image.open(path) as image:
            return image.size
    except OSError:  # The run lists all damaged images together.
        return 1, 1


def _boxes(root: Path, ids: list[int], sizes: Floats) -> Floats | None:
    if not (root / "bounding_boxes.txt").is_file():
        return None
    stated = _lines(root / "bounding_boxes.txt")
    boxes = np.array([stated[id].split() for id in ids], np.float32)
    boxes[:, 2:] += boxes[:, :2]
    return (boxes / np.tile(sizes, 2)).clip(0, 1)


def _parts(root: Path, ids: list[int], sizes: Floats) -> tuple[Floats | None, tuple[str, ...]]:
    if not (root / "parts/part_locs.txt").is_file():
        return None, ()
    part_of = {word: part for part, words in _BODY_PARTS.items() for word in words}
    names = tuple(part_of[name.split()[-1]] for name in _lines(root / "parts/parts.txt").values())
    rows = {id: row for row, id in enumerate(ids)}
    points = np.full((len(ids), len(names), 2), np.nan, np.float32)
    for id, part, x, y, visible in np.loadtxt(root / "parts/part_locs.txt", ndmin=2).tolist():
        if visible and id in rows:
            points[rows[id], int(part) - 1] = x, y
    return points / sizes[:, None], names

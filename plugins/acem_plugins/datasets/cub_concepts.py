"""The 112 CUB attributes that Koh et al. (2020) use as concepts."""

from pathlib import Path

import numpy as np

from acem_core.api import AcemError, Bools, Floats, Ints, listed
from acem_plugins.datasets.sheets import read_sheet

VOTES = "attributes/image_attribute_labels.txt"
INVISIBLE = 1
# Counted from 0. They are those present in at least ten classes on Koh et al.'s random training
# split, so they cannot be derived again.
SELECTED = (
    1, 4, 6, 7, 10, 14, 15, 20, 21, 23, 25, 29, 30, 35, 36, 38, 40, 44, 45, 50, 51, 53, 54, 56, 57,
    59, 63, 64, 69, 70, 72, 75, 80, 84, 90, 91, 93, 99, 101, 106, 110, 111, 116, 117, 119, 125, 126,
    131, 132, 134, 145, 149, 151, 152, 153, 157, 158, 163, 164, 168, 172, 178, 179, 181, 183, 187,
    188, 193, 194, 196, 198, 202, 203, 208, 209, 211, 212, 213, 218, 220, 221, 225, 235, 236, 238,
    239, 240, 242, 243, 244, 249, 253, 254, 259, 260, 262, 268, 274, 277, 283, 289, 292, 293, 294,
    298, 299, 304, 305, 308, 309, 310, 311,
)  # fmt: skip


def from_votes(
    root: Path, ids: list[int], labels: Ints, training: Bools, per_image: bool
) -> tuple[tuple[str, ...], Floats]:
    """Names, and (N, 112) values: each image's own, or its class's majority on training images."""
    try:
        # Two images have an extra column, so only four are read.
        votes = np.loadtxt(root / VOTES, np.int64, usecols=range(4))
    except (OSError, ValueError) as error:
        raise AcemError(f"Cannot read CUB's attributes from {root / VOTES}: {error}") from None
    table = np.zeros((max(votes[:, 0].max(), *ids) + 1, SELECTED[-1] + 1, 2), np.int8)
    table[votes[:, 0], votes[:, 1] - 1] = votes[:, 2:]
    present, certainty = np.moveaxis(table[ids][:, SELECTED], 2, 0)
    if per_image:
        return _names(root), present.astype(np.float32)
    # "Absent" counts only where the part was visible, and a tie is "present".
    balance = np.zeros((labels.max() + 1, len(SELECTED)))
    ballots = np.where(present == 1, 1, np.where(certainty == INVISIBLE, 0, -1))
    np.add.at(balance, labels[training], ballots[training])
    return _names(root), (balance >= 0).astype(np.float32)[labels]


def from_table(path: Path, classes: list[str]) -> tuple[tuple[str, ...], Floats]:
    """Names, and (classes, concepts) values."""
    sheet = read_sheet(path, lambda keys: "class" in keys and len(keys) > 1, "a column 'class'")
    first = sheet.find("class")
    assert first is not None
    rows = {name.casefold(): row for row, name in enumerate(sheet.cells(first))}
    if missing := [name for name in classes if name.casefold() not in rows]:
        raise AcemError(f"{path} has no row for these classes: {listed(missing)}.")
    columns = [column for column, name in enumerate(sheet.header) if name and column != first]
    values = np.array([sheet.flags(column) for column in columns], np.float32).T
    return tuple(sheet.header[c] for c in columns), values[[rows[n.casefold()] for n in classes]]


def _names(root: Path) -> tuple[str, ...]:
    for folder in (root.parent, root, root / "attributes"):
        if (folder / "attributes.txt").is_file():
            names = (folder / "attributes.txt").read_text("utf-8-sig").split()[1::2]
            return tuple(names[index] for index in SELECTED)
    return tuple(f"attribute {index + 1}" for index in SELECTED)

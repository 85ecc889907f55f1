"""Rectangles on regular grids: the cheapest segments, and the same for every image."""

import math

import numpy as np
from pydantic import Field, PositiveInt

from acem_core.api import Bools, Pixels, Segmenter

LEAST_CELLS, MOST_CELLS = 8, 64
"""Along a side, where the image's size decides."""


class Grid(Segmenter):
    """The cells of regular grids, whatever the image shows."""

    name = "grid"

    cell_size: PositiveInt = Field(
        14,
        description="In pixels of the working size; best the network's patch size or stride. "
        f"A side gets {LEAST_CELLS} to {MOST_CELLS} cells.",
    )
    cells: list[PositiveInt] | None = Field(
        None,
        min_length=1,
        description="Instead, any number of grids, each by its number of cells along a side.",
    )

    def segment(self, image: Pixels) -> Bools:
        (down, height), (across, width) = map(self._along, image.shape[:2])
        rows, columns = np.indices((height, width))
        masks = []
        for tall, wide in zip(down, across, strict=True):
            labels = rows * tall // height * wide + columns * wide // width
            masks.append(labels == np.unique(labels)[:, None, None])
        return np.concatenate(masks)

    def _along(self, side: int) -> tuple[list[int], int]:
        """Each grid's cells along a side, and the coarsest mask that can show them all."""
        counts = self.cells or [min(max(round(side / self.cell_size), LEAST_CELLS), MOST_CELLS)]
        return counts, min(math.lcm(*counts), side)

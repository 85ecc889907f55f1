"""Rectangles on regular grids: the cheapest segments, and the same for every image."""

import math

import numpy as np
from pydantic import Field, PositiveInt

from acem_core.api import Bools, Pixels, Segmenter


class Grid(Segmenter):
    """The cells of regular grids, whatever the image shows."""

    name = "grid"

    cells: list[PositiveInt] = Field(
        [4, 8], min_length=1, description="For each grid, the number of cells along a side."
    )

    def segment(self, image: Pixels) -> Bools:
        height, width = (min(math.lcm(*self.cells), side) for side in image.shape[:2])
        rows, columns = np.indices((height, width))
        masks = []
        for count in self.cells:
            labels = rows * count // height * count + columns * count // width
            masks.append(labels == np.unique(labels)[:, None, None])
        return np.concatenate(masks)

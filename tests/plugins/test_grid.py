import numpy as np
import pytest

from acem_plugins.segmenters.grid import Grid


@pytest.mark.parametrize(
    ("size", "cells"),
    [((224, 224), (16, 16)), ((224, 336), (16, 24)), ((32, 4), (8, 4)), ((28, 2000), (8, 64))],
)
def test_the_cells_follow_the_images_size(size, cells):
    masks = Grid().segment(np.zeros((*size, 3), np.uint8))
    assert masks.shape[1:] == cells
    assert np.array_equal(masks.reshape(len(masks), -1), np.eye(cells[0] * cells[1]))


def test_stated_grids_each_cover_the_image_once():
    masks = Grid(cells=[2, 3]).segment(np.zeros((60, 90, 3), np.uint8))
    assert masks.mean((1, 2)) == pytest.approx([1 / 4] * 4 + [1 / 9] * 9)
    assert (masks.sum(0) == 2).all()

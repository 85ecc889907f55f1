"""From a mask on the segmenter's coarse grid to a region of the original image."""

from dataclasses import dataclass, field

import numpy as np
from PIL import Image
from skimage.measure import find_contours

from acem_core.arrays import Bools
from acem_core.explaining.account import Outline


@dataclass(frozen=True)
class Region:
    """In the pixels of the original image, turned upright."""

    mask: Bools = field(repr=False)
    """(height, width)"""
    box: tuple[int, int, int, int]
    """Left, top, right and bottom, as `PIL.Image.crop` takes them."""


def enlarge(mask: Bools, size: tuple[int, int]) -> Region | None:
    """`size` is a width and a height. None if the image is too small to keep any of the mask."""
    soft = Image.fromarray(mask.astype(np.uint8) * 255).resize(size, Image.Resampling.BILINEAR)
    full = np.asarray(soft) >= 128
    box = Image.fromarray(full).getbbox()
    return Region(full, box) if box else None


def outline(mask: Bools) -> Outline:
    loops = []
    for loop in find_contours(np.pad(mask, 1).astype(float), 0.5, fully_connected="high"):
        points = loop[:-1]
        # Averaging neighbours takes the grid's staircase out of the line.
        points = (np.roll(points, 1, 0) + 2 * points + np.roll(points, -1, 0)) / 4
        bend = np.roll(points, 1, 0) - 2 * points + np.roll(points, -1, 0)
        fractions = ((points[bend.any(1)] - 0.5) / mask.shape).round(3)
        loops.append([(x, y) for y, x in fractions.tolist()])
    return sorted(loops, key=len, reverse=True)


def anchors(outlines: list[Outline]) -> list[tuple[float, float]]:
    """A point on each outline for its label: on the outside, and clear of the other labels."""
    loops = [np.array(each[0]) for each in outlines]
    middle = np.mean([loop.mean(0) for loop in loops], axis=0) if loops else 0
    chosen: list[tuple[float, float]] = []
    for loop in loops:
        merit = np.linalg.norm(loop - middle, axis=1) - loop[:, 1] / 4
        for taken in chosen:
            merit += 10 * np.minimum(np.linalg.norm(loop - taken, axis=1), 0.1)
        x, y = loop[merit.argmax()].tolist()
        chosen.append((x, y))
    return chosen

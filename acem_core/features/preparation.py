"""Decoding and segmenting: the half of the per-image work that needs no torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from acem_core.arrays import Bools, Pixels, Size
from acem_core.components.kinds import Segmenter
from acem_core.data.images import AnyImage, UnreadableImage, content_digest, read_pixels
from acem_core.errors import AcemError


@dataclass(frozen=True)
class Prepared:
    pixels: Pixels
    """(B, H, W, 3) at the working size."""
    masks: list[Bools] | None
    """For each image, (segments, h, w)."""

    def __reduce__(self) -> tuple[Any, ...]:
        """Masks leave a worker process as bits. As bytes they can outweigh the pixels."""
        if self.masks is None:
            return Prepared, (self.pixels, None)
        return _from_bits, (self.pixels, [(np.packbits(each), each.shape) for each in self.masks])


def _from_bits(pixels: Pixels, bits: list[tuple[Pixels, tuple[int, ...]]]) -> Prepared:
    masks = [np.unpackbits(row, count=prod(shape)).view(bool).reshape(shape) for row, shape in bits]
    return Prepared(pixels, masks)


@dataclass(frozen=True)
class Preparer:
    size: Size
    segmenter: Segmenter | None = None

    def __call__(self, images: Sequence[AnyImage], digests: Sequence[str] = ()) -> Prepared:
        """With `digests`, make sure that what was read is what the cache will file it under."""
        pixels = np.stack([self._read(image) for image in images])
        for image, expected in zip(images, digests, strict=False):
            if isinstance(image, Path) and content_digest(image) != expected:
                raise AcemError(f"{image} changed during the run. Start the run again.")
        if self.segmenter is None:
            return Prepared(pixels, None)
        return Prepared(pixels, [masks_of(self.segmenter, image) for image in pixels])

    def _read(self, image: AnyImage) -> Pixels:
        try:
            return read_pixels(image, self.size)
        except UnreadableImage as error:
            name = image if isinstance(image, Path) else "an image"
            raise AcemError(f"Cannot read {name}: {error}.") from None


def masks_of(segmenter: Segmenter, image: Pixels) -> Bools:
    masks = np.asarray(segmenter.segment(image))
    if masks.dtype != bool or masks.ndim != 3:
        raise AcemError(
            f"The segmenter '{segmenter.name}' must return bool masks shaped (segments, h, w), not "
            f"{masks.dtype} shaped {masks.shape}. From a map of labels: "
            "labels == np.unique(labels)[:, None, None]."
        )
    return masks

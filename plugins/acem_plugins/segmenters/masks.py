"""Steps that segmenters share: shrinking the image, and turning label maps into masks."""

from collections.abc import Iterable

import numpy as np
from PIL import Image

from acem_core.api import Bools, Ints, Pixels


def shrink(image: Pixels, longest: int | None) -> Pixels:
    scale = (longest or np.inf) / max(image.shape[:2])
    if scale >= 1:
        return image
    size = max(1, round(image.shape[1] * scale)), max(1, round(image.shape[0] * scale))
    return np.asarray(Image.fromarray(image).resize(size, Image.Resampling.BOX, reducing_gap=1))


def distinct_masks(label_maps: Iterable[Ints], min_area: float, max_overlap: float) -> Bools:
    """ACE's rule: keep the segments that cover more than `min_area`, unless their IoU with one
    kept from an earlier map is above `max_overlap`."""
    earlier: list[tuple[Ints, Ints, Bools]] = []
    masks = []
    for labels in label_maps:
        flat = labels.ravel()
        sizes = np.bincount(flat)
        keep = sizes > min_area * flat.size
        for other, other_sizes, other_kept in earlier:
            cells = len(sizes) * len(other_sizes)
            both = np.bincount(flat * len(other_sizes) + other, minlength=cells)
            both = both.reshape(len(sizes), -1)
            alike = both > max_overlap * (sizes[:, None] + other_sizes - both)
            keep &= ~(alike & other_kept).any(1)
        earlier.append((flat, sizes, keep))
        narrow = np.min_scalar_type(len(sizes))
        masks.append(labels.astype(narrow) == np.flatnonzero(keep).astype(narrow)[:, None, None])
    return np.concatenate(masks)

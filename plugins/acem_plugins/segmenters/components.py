"""Connected foreground regions, for objects on a plain background."""

import numpy as np
from pydantic import Field

from acem_core.api import Bools, Pixels, Segmenter


class Components(Segmenter):
    """Connected regions that differ from the background, which is the median colour."""

    name = "components"

    threshold: float = Field(
        0.2, gt=0, lt=1, description="How far a channel must be from the background, from 0 to 1."
    )
    gap: int = Field(0, ge=0, description="Pieces this many pixels apart count as one region.")
    min_area: float = Field(0.01, ge=0, lt=1, description="The least share of the image.")
    max_segments: int = Field(16, ge=1, description="Keep at most this many, the largest.")

    def segment(self, image: Pixels) -> Bools:
        from scipy import ndimage

        background = np.median(image[::2, ::2].reshape(-1, 3), axis=0).astype(np.int16)
        differs = np.abs(image - background) > self.threshold * 255
        foreground = differs[..., 0] | differs[..., 1] | differs[..., 2]
        bridged = ndimage.maximum_filter(foreground, self.gap + 1) if self.gap else foreground
        labels = ndimage.label(bridged, np.ones((3, 3)))[0] * foreground
        sizes = np.bincount(labels.ravel())
        sizes[0] = 0
        largest = np.argsort(-sizes, kind="stable")[: self.max_segments]
        kept = np.sort(largest[sizes[largest] > self.min_area * labels.size])
        masks: Bools = labels == kept[:, None, None]
        return masks

"""SLIC superpixels at several resolutions, as in ACE."""

import numpy as np
from pydantic import Field, PositiveInt

from acem_core.api import Bools, Pixels, Segmenter


class Slic(Segmenter):
    """SLIC superpixels at several resolutions, as in ACE."""

    name = "slic"

    n_segments: list[PositiveInt] = Field(
        [15, 50, 80], min_length=1, description="About how many segments each resolution has."
    )
    compactness: float = Field(20.0, gt=0, description="Higher is squarer; lower follows colour.")
    sigma: float = Field(1.0, ge=0, description="Smoothing, in pixels of the working size.")
    size: int | None = Field(
        56,
        ge=8,
        description="Segment a copy with this longest side, or null for the working size. "
        "Three or four times the feature map's side is enough for `pooled`.",
    )
    iterations: PositiveInt = Field(3, description="Rounds of k-means; ACE runs 10.")
    min_area: float = Field(0.001, ge=0, lt=1, description="The least share of the image.")
    max_overlap: float = Field(
        0.5, gt=0, le=1, description="Drop a segment with a higher IoU with a coarser one."
    )

    def segment(self, image: Pixels) -> Bools:
        from scipy.ndimage import gaussian_filter
        from skimage.color import rgb2lab
        from skimage.segmentation import slic

        from acem_plugins.segmenters.masks import distinct_masks, shrink

        small = shrink(image, self.size)
        # What scikit-image does for each resolution, done once: stretch, convert, smooth.
        lab = rgb2lab((small - small.min()).astype(np.float32) / max(int(np.ptp(small)), 1))
        sigma = self.sigma * len(small) / len(image)
        if sigma > 0.3:
            lab = gaussian_filter(lab, (sigma, sigma, 0))
        # It stretches its input to [0, 1] again, so compactness must be in those units.
        compactness = self.compactness / (float(np.ptp(lab)) or 1)
        maps = (
            slic(lab, count, compactness, self.iterations, convert2lab=False)
            for count in self.n_segments
        )
        return distinct_masks(maps, self.min_area, self.max_overlap)

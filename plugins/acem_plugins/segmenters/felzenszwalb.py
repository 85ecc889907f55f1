"""Graph-based segments, which follow edges and vary freely in size."""

from pydantic import Field, PositiveFloat

from acem_core.api import Bools, Pixels, Segmenter


class Felzenszwalb(Segmenter):
    """Felzenszwalb and Huttenlocher's graph-based segments, at several scales."""

    name = "felzenszwalb"

    scales: list[PositiveFloat] = Field(
        [300.0, 100.0, 30.0], min_length=1, description="Higher gives larger segments."
    )
    sigma: float = Field(0.6, ge=0, description="Smoothing, in pixels of the segmented copy.")
    size: int | None = Field(
        64, ge=8, description="Segment a copy with this longest side, or null for the working size."
    )
    min_area: float = Field(
        0.005, gt=0, lt=1, description="Segments under this share of the image join a neighbour."
    )
    max_overlap: float = Field(
        0.5, gt=0, le=1, description="Drop a segment with a higher IoU with a coarser one."
    )

    def segment(self, image: Pixels) -> Bools:
        from skimage.segmentation import felzenszwalb

        from acem_plugins.segmenters.masks import distinct_masks, shrink

        small = shrink(image, self.size)
        least = round(self.min_area * small.shape[0] * small.shape[1])
        maps = (felzenszwalb(small, scale, self.sigma, least) for scale in self.scales)
        return distinct_masks(maps, 0, self.max_overlap)

"""Does a concept go away when its region is blanked, and stay when another is?"""

from collections.abc import Iterable, Sequence

import numpy as np

from acem_core.arrays import Bools, Pixels
from acem_core.data.dataset import ImageSource
from acem_core.data.images import read_pixels
from acem_core.evaluation.regions import Sighting
from acem_core.features.parallel import in_threads
from acem_core.features.readout import resize_masks
from acem_core.model.model import Model
from acem_core.progress import progress


def deletion(
    model: Model, seen: Iterable[Sighting], images: Sequence[ImageSource], seed: int
) -> dict[str, float]:
    """Tests one present concept an image, drawn at random."""
    backbones = model.classifier.backbones

    def falls(sighting: Sighting) -> list[float]:
        generator = np.random.default_rng([seed, sighting.row])
        index = generator.integers(len(sighting.concepts))
        image = read_pixels(images[sighting.row], backbones.size)
        region = resize_masks(sighting.masks[index].numpy(), backbones.size)
        edited = [blank(image, mask) for mask in (region, elsewhere(region, generator))]
        after = model.detect(model.embed(edited)).probabilities[:, sighting.concepts[index]]
        return (float(sighting.probabilities[index]) - after).tolist()

    jobs = [(sighting,) for sighting in seen if len(sighting.concepts)]
    if not jobs:
        return {}
    model.extractors()
    results = []
    with progress("Blanking regions", len(jobs)) as advance:
        for result in in_threads(falls, jobs, backbones.runtime.workers):
            results.append(result)
            advance(1)
    drop, control = np.mean(results, axis=0).tolist()
    return {"trust/deletion_drop": drop, "trust/deletion_control": control}


def blank(image: Pixels, mask: Bools) -> Pixels:
    """Filled with the image's median colour: a fixed grey would be a new object on black."""
    return np.where(mask[..., None], np.median(image, axis=(0, 1)).astype(np.uint8), image)


def elsewhere(region: Bools, generator: np.random.Generator) -> Bools:
    """A compact area of the same size outside the region, or all outside if that is smaller."""
    outside = np.argwhere(~region)
    mask = np.zeros_like(region)
    if len(outside):
        distances = np.square(outside - outside[generator.integers(len(outside))]).sum(1)
        mask[tuple(outside[np.argsort(distances, kind="stable")[: region.sum()]].T)] = True
    return mask

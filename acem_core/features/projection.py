"""From a network's raw segment features to points in the activation space."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import normalize

from acem_core.components.kinds import Space
from acem_core.errors import AcemError
from acem_core.features.batch import Features


@dataclass(frozen=True)
class Projection:
    space: Space
    mean: Tensor
    """(D,) over training segments."""
    deviation: Tensor
    """(D,)"""

    @classmethod
    def fit(cls, space: Space, batches: Iterable[Features]) -> Self:
        count, total, squares = 0, torch.zeros(()).double(), torch.zeros(()).double()
        for batch in batches:
            points = batch.segments[batch.valid].double()
            count += len(points)
            total, squares = total + points.sum(0), squares + points.square().sum(0)
            if count and not (space.normalise or space.position):
                break  # Nothing will use the statistics.
        if not count:
            raise AcemError(
                "The segmenter found no segment in the training images. Check that they are not "
                "blank, or try segmenter.use=grid."
            )
        deviation = (squares / count - (total / count).square()).clamp(min=0).sqrt()
        return cls(space, (total / count).float(), deviation.float())

    def __call__(self, segments: Tensor, positions: Tensor) -> Tensor:
        """It may overwrite `segments`: copies of them would cost more than the arithmetic."""
        spread = self.deviation.norm()
        if self.space.normalise:
            # The floor keeps units that almost never fire from being blown up into noise.
            scale = self.deviation.clamp(min=0.1 * float(self.deviation.mean()) + 1e-12)
            normalize(segments.sub_(self.mean).div_(scale), dim=-1, out=segments)
            spread = torch.ones(())
        if self.space.position:
            segments = torch.cat([segments, (positions - 0.5) * self.space.position * spread], -1)
        return segments

"""An encoder that needs no pretrained weights."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from pydantic import Field, PositiveInt

from acem_core.api import Encoder

if TYPE_CHECKING:
    from acem_core.api import Network, NetworkContext


class CnnEncoder(Encoder):
    """A small CNN trained from scratch, for small and simple images."""

    name = "cnn"

    frozen: Literal[False] = Field(False, description="It starts random, so it is always trained.")
    rate_factor: float = Field(
        1.0, gt=0, description="Its learning rate, as a share of the head's."
    )
    channels: list[PositiveInt] = Field(
        [16, 32, 64, 64], min_length=1, description="The width of each 3x3 convolution."
    )
    halvings: int = Field(2, ge=0, description="How many of the first layers halve the map.")
    flatten: PositiveInt | None = Field(
        None, description="Flatten the last map into this many units, instead of averaging it."
    )
    shift: int = Field(0, ge=0, description="Move training images by up to this many pixels.")

    def build(self, context: NetworkContext) -> Network:
        from acem_plugins.networks.small_cnn import SmallCnn

        return SmallCnn(context.size, self.channels, self.halvings, self.flatten, self.shift)

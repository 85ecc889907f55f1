"""The options of each network, shared by the space and the encoder that use it."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from acem_core.api import Backbone

if TYPE_CHECKING:
    from acem_core.api import Network, NetworkContext

Positive = Annotated[float, Field(gt=0)]


class _OwnNetwork(Backbone):
    must_exist = ("weights",)

    layer: str | None = Field(
        None, description="The module whose output is read; by default the last feature map."
    )
    weights: Path | None = Field(
        None,
        description="A `state_dict` file (.safetensors, .pt or .pth), loaded strictly, in place of "
        "the pretrained weights. A classifier in it is kept for the `classifier` head.",
    )
    mean: tuple[float, float, float] | None = Field(
        None, description="Subtracted from RGB in [0, 1]; by default the architecture's own."
    )
    std: tuple[Positive, Positive, Positive] | None = Field(
        None, description="What RGB is then divided by; by default the architecture's own."
    )


class TimmBackbone(_OwnNetwork):
    model: str = Field(
        "vit_small_patch14_reg4_dinov2.lvd142m", description="The model's name in timm."
    )

    def build(self, context: NetworkContext) -> Network:
        from acem_plugins.networks.from_timm import build

        return build(self, context)


class TorchvisionBackbone(_OwnNetwork):
    model: str = Field("resnet18", description="The model's name in torchvision.")

    def build(self, context: NetworkContext) -> Network:
        from acem_plugins.networks.from_torchvision import build

        return build(self, context)


class GoogLeNetBackbone(Backbone):
    must_exist = ("weights",)

    layer: Literal[
        "inception3a",
        "inception3b",
        "inception4a",
        "inception4b",
        "inception4c",
        "inception4d",
        "inception4e",
        "inception5a",
        "inception5b",
    ] = Field("inception4c", description="`inception4c` corresponds to ACE's `mixed4c`.")
    weights: Path | None = Field(
        None, description="A checkpoint in torchvision's format; by default it is downloaded."
    )

    def build(self, context: NetworkContext) -> Network:
        from acem_plugins.networks.from_torchvision import build_googlenet

        return build_googlenet(self, context)

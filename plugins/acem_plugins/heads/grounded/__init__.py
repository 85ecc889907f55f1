"""The grounded head: concepts found in regions, and a class score that is their weighted sum."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field

from acem_core.api import Head

if TYPE_CHECKING:
    from torch import Tensor

    from acem_core.api import Bottleneck, Shape, Task


class Grounded(Head):
    """Detects each concept in a region, and computes the class from the concept values alone."""

    name = "grounded"
    reads = frozenset({"segments"})
    needs_labelling = False
    state_version = 3

    per_class: Annotated[int, Field(ge=1)] | Literal["auto"] = Field(
        "auto",
        description="The most concepts that a class's score may use. `auto` takes the fewest that "
        "cost nothing on held-out images.",
    )
    parts: Annotated[int, Field(ge=0, le=32)] | Literal["auto"] = Field(
        "auto",
        description="How many parts, up to 32, to look for across classes; a concept is then one "
        "look of one part. With 0, each concept of the bank gets a detector of its own. `auto` is "
        "6, or 0 where images have fewer than 16 segments.",
    )
    salient: Annotated[float, Field(gt=0, le=1)] | Literal["auto"] = Field(
        "auto",
        description="The share of an image's segments that parts are learnt from. `auto` is 0.12, "
        "or 1 where that makes clearly fewer errors on held-out images, as for scenes or textures.",
    )
    shared: Annotated[float, Field(ge=0, le=1)] | Literal["auto"] = Field(
        "auto",
        description="Merge look-alike parts until this share of them serves several classes. "
        "`auto` merges while it costs nothing on held-out images. `concepts.count` overrides it.",
    )
    detectors: Literal["trained", "fixed"] = Field(
        "trained",
        description="`fixed` keeps the discovered clusters' hyperspheres as the detectors, and "
        "fits only the class weights: `parts`, `salient` and `shared` do not apply.",
    )

    @classmethod
    def upgrade(
        cls, version: int, options: dict[str, Any], state: dict[str, Tensor]
    ) -> tuple[dict[str, Any], dict[str, Tensor]]:
        """Versions 1 and 2 have one variety a class, and 1 has no examples either."""
        import torch

        prototypes = state["parts.prototypes"]
        parts, classes, width = prototypes.shape if prototypes.numel() else (0, 0, 0)
        missing = {
            "parts.examples": prototypes.new_empty(parts, 0, width),
            "parts.corrections": prototypes.new_empty(parts, 0, classes),
            "parts.owners": torch.arange(classes),
            "parts.members": torch.arange(0),
        }
        return options, missing | state

    def build(self, shape: Shape) -> Bottleneck:
        from acem_plugins.heads.grounded.bottleneck import GroundedBottleneck

        return GroundedBottleneck(shape)

    def fit(self, task: Task) -> Bottleneck:
        from threadpoolctl import threadpool_limits

        from acem_plugins.heads.grounded.fitting import fit

        # SciPy's optimiser and torch take turns, and each one's idle threads would spin on the
        # cores that the other needs.
        with threadpool_limits(1, "blas"):
            return fit(self, task)

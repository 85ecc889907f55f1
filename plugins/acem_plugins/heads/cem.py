"""The concept embedding model of Espinosa Zarlenga et al. (2022), the paper's head."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field, PositiveInt

from acem_core.api import Head

if TYPE_CHECKING:
    from acem_core.api import Bottleneck, Shape


class Cem(Head):
    """A concept embedding model: each concept's probability mixes two embeddings of the image."""

    name = "cem"

    embedding_size: PositiveInt = Field(16, description="The width of each embedding.")
    concept_weight: float = Field(
        1.0, ge=0, description="Of the concept loss against the class loss."
    )
    randint: float = Field(
        0.25, ge=0, le=1, description="How often training replaces a concept by its label."
    )
    swap: float = Field(
        0.0,
        ge=0,
        le=1,
        description="How often training gives an image another image's embeddings, so that the "
        "class has to come from its concept probabilities. The paper has 0; try 0.5.",
    )
    hidden: list[PositiveInt] = Field([], description="Hidden layers of the label predictor.")

    def build(self, shape: Shape) -> Bottleneck:
        from acem_plugins.heads.cem_module import CemModule

        return CemModule(shape, self)

"""The concept bottleneck model of Koh et al. (2020), and its hybrid with free units."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from pydantic import Field, PositiveInt

from acem_core.api import Head

if TYPE_CHECKING:
    from acem_core.api import Bottleneck, Shape, Task


class Cbm(Head):
    """A concept bottleneck model: the class is predicted from one number a concept."""

    name = "cbm"

    activation: Literal["sigmoid", "logit", "boolean"] = Field(
        "sigmoid", description="What the label predictor reads of each concept."
    )
    concept_weight: float = Field(
        1.0, ge=0, description="Of the concept loss against the class loss."
    )
    hidden: list[PositiveInt] = Field([], description="Hidden layers of the label predictor.")

    def free_units(self) -> int:
        return 0

    def build(self, shape: Shape) -> Bottleneck:
        from acem_plugins.heads.cbm_module import CbmModule

        return CbmModule(shape, self)

    def fit(self, task: Task) -> Bottleneck:
        from acem_plugins.heads.cbm_module import CbmModule

        module = task.train_module(CbmModule(task.shape, self))
        module.calibrate(task)
        return module


class Hybrid(Cbm):
    """A CBM with free units beside each concept, which no concept label supervises."""

    name = "hybrid"

    free: PositiveInt = Field(15, description="Free units a concept; 15 matches a CEM's width.")

    def free_units(self) -> int:
        return self.free

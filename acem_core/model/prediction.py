"""What a model says about one image."""

from dataclasses import dataclass, field
from typing import Any

from acem_core.arrays import Floats


@dataclass(frozen=True, slots=True)
class ConceptValue:
    id: int
    name: str
    probability: float
    """As detected, or as set by an intervention."""
    contribution: float
    """To the score of the predicted class."""


@dataclass(frozen=True)
class Prediction:
    path: str | None
    """None for an image that was passed in memory."""
    label: str | None = None
    probability: float | None = None
    score: float | None = None
    """The predicted class's logit: the contributions plus `bias`."""
    bias: float | None = None
    """The part of the score that no concept accounts for."""
    concepts: tuple[ConceptValue, ...] = field(default=(), repr=False)
    probabilities: Floats | None = field(default=None, repr=False, compare=False)
    """Of each class, in the order of `Model.classes`."""
    error: str | None = None
    """Why the image could not be read; all else but `path` is then empty."""

    def to_json(self) -> dict[str, Any]:
        if self.error:
            return {"path": self.path, "error": self.error}
        concepts = [
            {
                "id": c.id,
                "name": c.name,
                "probability": c.probability,
                "contribution": c.contribution,
            }
            for c in self.concepts
        ]
        names = ("path", "label", "probability", "score", "bias")
        return {name: getattr(self, name) for name in names} | {"concepts": concepts}

"""A decision as the picture, the report and the workbench all tell it.

It refers to concepts by id and holds none of their names, so a stored one survives renaming.
"""

from typing import TypeAlias

from pydantic import BaseModel

Outline: TypeAlias = list[list[tuple[float, float]]]
"""Closed loops of x and y, as fractions of the upright image's width and height."""

MARKS = "ABCDEF"


class Reason(BaseModel):
    id: int
    probability: float
    status: str
    """Such as "found (98%)" or "set to absent"."""
    amount: float
    """Of score. The list that holds the reason says what it measures."""
    outline: Outline
    """Where the concept is or, if it is absent, the closest match. Empty if there is no region."""
    mark: str = ""
    """The letter that labels its region on the photo."""
    anchor: tuple[float, float] = (0.5, 0.5)
    """Where that letter goes."""


class Account(BaseModel):
    label: str
    probability: float
    rival: str
    """The class that the decision is contrasted with: by default, the runner-up."""
    rival_probability: float
    likeliest: list[tuple[str, float]]
    """The first few classes, with their probabilities."""
    deciding: list[Reason]
    """The largest contributions to the score of `label`, then other concepts that were found."""
    missing: list[Reason]
    """Absent concepts, with how much of its deficit `rival` would make up if each were present."""
    total: str
    """How the contributions add up to the score."""
    why_not: str
    subject: str
    """Which model this explains."""
    caveats: list[str]


def percent(probability: float) -> str:
    """Never rounded to a certainty."""
    if probability > 0.995:
        return ">99%"
    return "<1%" if probability < 0.005 else f"{probability:.0%}"

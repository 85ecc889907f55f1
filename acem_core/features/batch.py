"""What a head sees of a batch of images."""

from dataclasses import dataclass, fields, replace
from typing import Self

import torch
from torch import Tensor

ABSENT = torch.empty(0)


@dataclass(frozen=True)
class Features:
    """B images with up to S segments each. What the head does not read is an empty tensor."""

    image: Tensor = ABSENT
    """(B, E) the encoder's vector."""
    logits: Tensor = ABSENT
    """(B, classes) from an encoder that has a classifier of its own."""
    pixels: Tensor = ABSENT
    """(B, H, W, 3) bytes, while the encoder is being trained."""
    segments: Tensor = ABSENT
    """(B, S, D) in the activation space, with the space's `normalise` and `position` applied."""
    whole: Tensor = ABSENT
    """(B, W) the space's vector of the whole image, such as a class token, as it is."""
    salience: Tensor = ABSENT
    """(B, S) cosine between a segment's raw features and `whole`; 0 if their lengths differ."""
    areas: Tensor = ABSENT
    """(B, S) the share of the image that a segment covers; 0 for padding."""
    positions: Tensor = ABSENT
    """(B, S, 2) x and y of a segment's centre, from 0 to 1."""
    masks: Tensor = ABSENT
    """(B, S, h, w) bool, only when asked for."""

    @property
    def valid(self) -> Tensor:
        """(B, S) False for padding. An image may have no segment at all."""
        return self.areas > 0

    def to(self, device: torch.device) -> Self:
        return replace(self, **{f.name: getattr(self, f.name).to(device) for f in fields(self)})

    def __getitem__(self, rows: slice | Tensor) -> Self:
        present = (f.name for f in fields(self) if getattr(self, f.name).numel())
        return replace(self, **{name: getattr(self, name)[rows] for name in present})

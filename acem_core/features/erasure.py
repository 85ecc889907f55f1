"""Taking the cues that a user rejected out of features, in training and prediction alike."""

from dataclasses import dataclass, fields, replace

import torch
from torch import Tensor

from acem_core.features.batch import Features
from acem_core.storage.blobs import Arrays


@dataclass(frozen=True)
class Erasure:
    """Each basis holds R orthonormal directions along which the cues move features; R may be 0."""

    image: Tensor
    """(R, E)"""
    whole: Tensor
    """(R, W)"""
    segments: Tensor
    """(R, D)"""
    centres: Tensor
    """(cues, D) with `radii` (cues,): segments inside these spheres show a cue, and are hidden."""
    radii: Tensor

    def __call__(self, features: Features) -> Features:
        changes = {}
        if features.segments.numel() and len(self.centres):
            changes["areas"] = features.areas * ~in_spheres(features, self.centres, self.radii)
        for name in ("image", "whole", "segments"):
            values, basis = getattr(features, name), getattr(self, name)
            if values.numel() and len(basis):
                changes[name] = values - values @ basis.T @ basis
        return replace(features, **changes)

    def arrays(self) -> Arrays:
        return {
            field.name: getattr(self, field.name).contiguous().numpy() for field in fields(self)
        }


def in_spheres(features: Features, centres: Tensor, radii: Tensor) -> Tensor:
    """(B, S) the segments that lie in any of them."""
    return (torch.cdist(features.segments, centres[None]) <= radii).any(2)

"""The three ways of detecting a concept in an image's segments."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, pad

from acem_core.api import ConceptBank, Features

REGION = 0.45
"""A region is the segments that respond at least this share as strongly as the best one."""
INWARD = 2
"""How strongly a part's region is drawn to the inside of the object."""
SPHERE_SHARPNESS = 10.0


@dataclass(frozen=True)
class Found:
    probabilities: Tensor
    """(B, K)"""
    regions: Tensor
    """(B, K, S) bool"""


class Fitted(nn.Module):
    """A module whose tensors take their sizes from fitting, or from the state that is loaded."""

    def keep(self, **tensors: Tensor) -> None:
        for name, tensor in tensors.items():
            self.register_buffer(name, tensor)

    def _load_from_state_dict(self, state: Any, prefix: str, *rest: Any) -> None:
        for name, old in list(self.named_buffers(recurse=False)):
            if prefix + name in state:
                setattr(self, name, old.new_empty(state[prefix + name].shape))
        super()._load_from_state_dict(state, prefix, *rest)


def respond(features: Features, gate: Tensor, compete: bool = True) -> Tensor:
    """(B, G, S) each segment's probability under G linear gates, (G, D + 1) with the bias last.
    Gates that compete share a segment among themselves and "none of these"."""
    logits = (features.segments @ gate[:, :-1].T + gate[:, -1]).float()
    shares = pad(logits, (0, 1)).softmax(2)[..., :-1] if compete else logits.sigmoid()
    return (shares * features.valid[..., None]).transpose(1, 2)


def strongest(responses: Tensor) -> Tensor:
    return (responses >= REGION * responses.amax(2, keepdim=True)) & (responses > 0)


class SegmentDetectors(Fitted):
    """A concept is as present as the segment that shows it best."""

    gate: Tensor
    """(K, D + 1)"""
    compete: Tensor

    def __init__(self, gate: Tensor | None = None, compete: bool = False) -> None:
        gate = torch.empty(0, 1) if gate is None else gate
        super().__init__()
        self.keep(gate=gate, compete=torch.tensor(compete))

    def __len__(self) -> int:
        return len(self.gate)

    def forward(self, features: Features) -> Found:
        responses = respond(features, self.gate, bool(self.compete))
        return Found(responses.amax(2), strongest(responses))


class SphereDetectors(Fitted):
    """A concept is present when a segment lies in one of its hyperspheres, as in the paper."""

    centres: Tensor
    radii: Tensor
    concepts: Tensor

    def __init__(self, bank: ConceptBank | None = None) -> None:
        super().__init__()
        self.keep(
            centres=torch.tensor(bank.centres if bank else []),
            radii=torch.tensor(bank.radii if bank else []),
            concepts=torch.tensor(bank.concepts if bank else []).long(),
        )

    def __len__(self) -> int:
        return int(self.concepts.max()) + 1 if len(self.concepts) else 0

    def forward(self, features: Features) -> Found:
        centres, radii, concepts = (each.cpu().numpy() for each in self.buffers())
        reach = ConceptBank(centres, radii, concepts * 0, concepts).reach(features)
        responses = (SPHERE_SHARPNESS * (1 - reach)).sigmoid()
        return Found(responses.amax(2), strongest(responses))


@dataclass(frozen=True)
class Located:
    """P parts in B images."""

    presence: Tensor
    """(B, P)"""
    vectors: Tensor
    """(B, P, D) the mean of each region's features, at unit length."""
    regions: Tensor
    """(B, P, S) bool"""


def locate(features: Features, gate: Tensor) -> Located:
    responses = respond(features, gate)
    # Networks smear an object over its surroundings, so prefer segments whose neighbours are
    # object too.
    neighbours = _neighbours(features.positions, features.areas)
    inner = (responses.sum(1)[:, None] @ neighbours.mT)[:, 0]
    weights = responses * inner[:, None] ** INWARD
    regions = strongest(weights)
    weights = weights * regions / weights.amax(2, keepdim=True).clamp(min=1e-30)
    return Located(responses.amax(2), normalize(weights @ features.segments, dim=2), regions)


def _neighbours(positions: Tensor, areas: Tensor) -> Tensor:
    """(B, S, S) weights over each segment's neighbourhood, which is as wide as the segment.
    (S, S) if all images are cut alike, as by a grid."""
    if (positions == positions[0]).all() and (areas == areas[0]).all():
        positions, areas = positions[0], areas[0]
    across, down = (
        (each[..., None] - each[..., None, :]).square_() for each in positions.unbind(-1)
    )
    distances = across.add_(down).div_(2 * areas.clamp(min=1e-6)[..., None])
    weights = distances.clamp_(max=30).neg_().exp_().mul_(areas[..., None, :] > 0)
    return weights.div_(weights.sum(-1, keepdim=True).clamp(min=1e-6))


class Prototypes(NamedTuple):
    """How each of P parts looks in V varieties, of which each class has one or more."""

    whitening: Tensor
    """(P, D + 1, D) an affine map, its offset last."""
    prototypes: Tensor
    """(P, V, D) the length sets how sharply looks compete."""
    examples: Tensor
    """(P, L, D) whitened regions of training images. L may be 0."""
    corrections: Tensor
    """(P, L, V) what being like an example adds to each prototype's score."""
    owners: Tensor
    """(V,) the class of each variety."""

    def resemblance(self, vectors: Tensor) -> Tensor:
        """(B, P, V) from (B, P, D) regions."""
        regions = whiten(vectors, self.whitening).transpose(0, 1)
        scores = regions @ self.prototypes.mT + kernel(regions, self.examples) @ self.corrections
        return scores.transpose(0, 1)

    def sharpened(self, factors: Tensor) -> "Prototypes":
        """With each part's scores multiplied by its (P,) factor."""
        factors = factors[:, None, None]
        return self._replace(
            prototypes=self.prototypes * factors, corrections=self.corrections * factors
        )


class PartDetectors(Fitted):
    """A concept is one look of one part: the part is there, and resembles the concept's
    prototypes more than the part's other prototypes. It also holds the tensors of `Prototypes`."""

    gate: Tensor
    """(P, D + 1)"""
    concepts: Tensor
    """(P, V) the concept that a prototype belongs to; -1 where its class lacks the part."""
    owners: Tensor
    members: Tensor
    """The variety of each image that taught the prototypes, for a refit. Empty if V is C."""

    def __init__(self) -> None:
        super().__init__()
        self.keep(**{name: torch.empty(0) for name in ("gate", *Prototypes._fields)})
        self.keep(concepts=torch.arange(0), owners=torch.arange(0), members=torch.arange(0))

    def __len__(self) -> int:
        return int(self.concepts.max()) + 1 if self.concepts.numel() else 0

    def forward(self, features: Features) -> Found:
        located = locate(features, self.gate)
        scores = Prototypes(*map(self.get_buffer, Prototypes._fields)).resemblance(located.vectors)
        looks = share_out(evened(scores, self.owners), located.presence, self.concepts >= 0)
        parts = self.concepts.new_zeros(len(self))
        parts[self.concepts[self.concepts >= 0]] = (self.concepts >= 0).nonzero()[:, 0]
        return Found(add_up(looks, self.concepts), located.regions[:, parts])


def whiten(vectors: Tensor, whitening: Tensor) -> Tensor:
    """(B, P, D) at unit length, where differences within a class are alike in all directions."""
    return normalize(torch.einsum("bpd,pde->bpe", pad(vectors, (0, 1), value=1), whitening), dim=2)


def kernel(regions: Tensor, examples: Tensor) -> Tensor:
    """(..., B, L) a Gaussian of the distance between (..., B, D) and (..., L, D) unit vectors."""
    return (regions @ examples.mT).sub_(1).exp_()


def evened(scores: Tensor, owners: Tensor) -> Tensor:
    """(..., V) scores under which a class is no likelier for having more varieties."""
    return scores - owners.bincount()[owners].log()


def share_out(scores: Tensor, presence: Tensor, exists: Tensor) -> Tensor:
    """(B, P, V) each part's presence, divided among the (P, V) looks that exist."""
    return scores.float().masked_fill(~exists, -1e4).softmax(2) * presence[..., None]


def add_up(looks: Tensor, concepts: Tensor) -> Tensor:
    """(B, K) from the (B, P, V) shares of the looks."""
    totals = looks.new_zeros(len(looks), int(concepts.max()) + 2)
    return totals.index_add_(1, concepts.flatten() + 1, looks.flatten(1))[:, 1:]

"""Finding out what a rejected concept does to the features, so that it can be undone.

Dropping a concept is not enough: a network spreads what it sees over the whole image's features,
and the other concepts would learn the same cue. So the concept's regions are pasted into a few
images that lack it, and the directions in which their features move are projected out.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from acem_core.arrays import Bools, Ints, Pixels
from acem_core.data.images import read_pixels
from acem_core.errors import listed
from acem_core.evaluation.observation import detections
from acem_core.evaluation.regions import union
from acem_core.evaluation.scoring import features
from acem_core.features.batch import Features
from acem_core.features.erasure import Erasure, in_spheres
from acem_core.features.parallel import in_threads
from acem_core.features.preparation import masks_of
from acem_core.features.readout import resize_masks
from acem_core.model.concepts import Concepts
from acem_core.model.model import Model
from acem_core.runs.workspace import Workspace

PROBES = 48
"""Images that each cue is pasted into."""
CANDIDATES = 5000
ENERGY, MAX_RANK = 0.6, 12
"""Erase the directions that hold this share of the movement, up to this many a cue."""
INNOCENT = 0.002
"""At most this share of the segments of images without the cue may be hidden as look-alikes."""
INSEPARABLE = 0.25
"""If erasing a cue would hide this share of the kept concepts' regions, they show it too."""


@dataclass(frozen=True)
class _Cue:
    donors: Ints
    hosts: Ints
    """Training images that show it, and that do not."""
    shown: Features
    """Of the B donors."""
    regions: Tensor
    """(B, S) where they show it."""
    present: Tensor | None
    """(B, K, S) the regions of all the concepts that are present in them, if the model knows."""
    centres: Tensor
    radii: Tensor
    inside: Tensor
    """(B, S) the segments in its sphere."""


def erase_cues(work: Workspace, model: Model, concepts: list[int]) -> Erasure | None:
    """The model's erasure so far, extended by these concepts (positions among its K)."""
    if model.projection is None:
        work.notes.append(
            "These concepts have no regions, so they were dropped but their cues were not erased: "
            "the other concepts may pick them up."
        )
        return None
    generator = np.random.default_rng(work.recipe.seed)
    rows = generator.permutation(len(work.data.train))[:CANDIDATES]
    found = detections(model.module, features(work, model, "train"), rows)
    logits = torch.cat([detection.logits[:, concepts] for _, detection in found]).numpy()
    erasure = model.erasure
    for concept, column in zip(concepts, logits.T, strict=True):
        donors = rows[np.argsort(-column, kind="stable")[: np.clip((column > 0).sum(), 1, PROBES)]]
        hosts = rows[column <= max(0, column.min())][:PROBES]
        cue = _cue(work, model, concept, donors, hosts)
        if twins := _twins(model, cue, concepts):
            work.notes.append(_not_erased(model.concepts, concept, twins, concepts))
        else:
            erasure = _erase(work, model, cue, erasure)
    return erasure


def _not_erased(concepts: Concepts, concept: int, twins: list[int], rejected: list[int]) -> str:
    everything = ",".join(str(concepts.ids[position]) for position in sorted(rejected + twins))
    return (
        f"Concept {concepts.ids[concept]} was dropped, but what it shows was not erased, because "
        "these concepts show the same thing, or other parts of it: "
        f"{listed([concepts.names[position] for position in twins])}. If that thing should not "
        f"count, refit the parent run again with --drop {everything}."
    )


def _cue(work: Workspace, model: Model, concept: int, donors: Ints, hosts: Ints) -> _Cue:
    table = features(work, model, "train", regions=True)
    shown = table.take(donors, masks=True)
    detection = model.detect(shown)
    located = model.locate(shown, detection)
    regions = shown.valid if located is None else located[:, concept]
    present = None if located is None else located & (detection.logits > 0)[..., None]
    raw = replace(table, erasure=None)
    points = raw.take(donors)
    centres, radii = _sphere(points, regions, raw.take(hosts))
    inside = in_spheres(points, centres, radii)
    return _Cue(donors, hosts, shown, regions, present, centres, radii, inside)


def _twins(model: Model, cue: _Cue, rejected: list[int]) -> list[int]:
    """The positions of kept concepts that would vanish with the cue, unless that costs little."""
    if cue.present is None:
        return []
    kept = cue.present & ~cue.present[:, rejected].any(1, keepdim=True)
    hidden = kept & cue.inside[:, None]
    if hidden.any(1).sum() <= INSEPARABLE * kept.any(1).sum():
        return []
    lost = hidden.sum((0, 2)) > INSEPARABLE * kept.sum((0, 2))
    return lost.nonzero()[:, 0].tolist()


def _erase(work: Workspace, model: Model, cue: _Cue, so_far: Erasure | None) -> Erasure:
    size, images = model.classifier.backbones.size, work.data.train.images

    def probe(donor: int, host: int) -> tuple[Tensor, ...]:
        (region,) = union(cue.regions[donor, None], cue.shown.masks[donor])
        mask = resize_masks(region.numpy(), size)
        source, plain = (read_pixels(images[row], size) for row in (cue.donors[donor], host))
        return _movement(replace(model, erasure=so_far), plain, source, mask)

    model.extractors(regions="segments" in model.classifier.head.reads)
    jobs = [(index % len(cue.donors), host) for index, host in enumerate(cue.hosts)]
    moves = zip(*in_threads(probe, jobs, work.runtime.workers), strict=True)
    image, whole, covered, around = map(torch.cat, moves)
    # Under the cue only the mean movement is the cue's. The rest is what it covered up.
    covered = covered.sum(0, keepdim=True)
    image, whole, covered, around = map(_directions, (image, whole, covered, around))
    segments = torch.linalg.qr(torch.cat([covered, around]).T).Q.T
    spheres = slice(None if len(segments) else 0)  # Only for a head that reads segments.
    new = Erasure(image, whole, segments, cue.centres[spheres], cue.radii[spheres])
    if so_far is None:
        return new
    # The new movements were measured after the earlier erasure, so the bases are orthogonal.
    return Erasure(*map(torch.cat, zip(vars(so_far).values(), vars(new).values(), strict=True)))


def _movement(model: Model, plain: Pixels, cue: Pixels, mask: Bools) -> tuple[Tensor, ...]:
    """How pasting moves the image's two vectors, the segments under the cue, and the others."""
    pasted = np.where(mask[..., None], cue, plain)
    segmenter, nothing = model.classifier.backbones.segmenter, torch.empty(0, 0)
    if segmenter is None or "segments" not in model.classifier.head.reads:
        return model.embed([pasted, plain]).image.diff(dim=0), nothing, nothing, nothing
    masks = masks_of(segmenter, pasted)
    both = model.embed([pasted, plain], masks=[masks, masks])
    covered = (masks & resize_masks(mask, masks.shape[1:])).sum((1, 2)) > masks.sum((1, 2)) / 4
    moved = (both.segments[0] - both.segments[1])[: len(masks)]
    image = both.image.diff(dim=0) if both.image.numel() else nothing
    return image, both.whole.diff(dim=0), moved[covered], moved[~covered]


def _directions(moves: Tensor) -> Tensor:
    if not moves.numel() or not moves.any():
        return moves[:0]
    directions: Tensor
    _, strengths, directions = torch.linalg.svd(moves, full_matrices=False)
    share = strengths.square().cumsum(0) / strengths.square().sum()
    return directions[: min(int((share < ENERGY).sum()) + 1, MAX_RANK, max(moves.shape[1] // 8, 1))]


def _sphere(donors: Features, regions: Tensor, hosts: Features) -> tuple[Tensor, Tensor]:
    """(1, D) and (1,): around the segments that show the cue, and few that do not."""
    members, others = donors.segments[regions], hosts.segments[hosts.valid]
    if not len(members) or not len(others):
        return members[:0], torch.empty(0)
    centre = members.mean(0, keepdim=True)
    reach = 1.25 * (members - centre).norm(dim=1).max()
    return centre, torch.minimum(reach, 0.999 * (others - centre).norm(dim=1).quantile(INNOCENT))[
        None
    ]

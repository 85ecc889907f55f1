"""The quality of the discovered clusters, before any head is trained on them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import torch
from sklearn.metrics import silhouette_score

from acem_core.arrays import Ints
from acem_core.concepts.filtering import FilterContext
from acem_core.data.dataset import Split
from acem_core.evaluation.matching import Matching
from acem_core.evaluation.regions import share_in_box
from acem_core.runs.supervision import sphere_labels

if TYPE_CHECKING:
    from acem_core.runs.workspace import Workspace

MEMBERS = 1000


def cluster_metrics(work: Workspace) -> dict[str, float]:
    """On training and validation images only, so that they may guide the choice of settings."""
    bank, context, data = work.discovery.bank, work.filter_context, work.data
    metrics: dict[str, float] = {
        "clusters/kept": len(bank.clusters),
        "clusters/dropped": len(work.discovery.dropped),
    }
    members = np.concatenate([cluster.members for cluster in bank.clusters])
    concepts = np.repeat(bank.concepts, [len(cluster) for cluster in bank.clusters])
    chosen = np.random.default_rng(0).permutation(len(members))[:MEMBERS]
    members, concepts = members[chosen], concepts[chosen]
    if 1 < len(set(concepts)) < len(concepts):
        points = [
            context.segments.take(part[:, 0]).segments[np.arange(len(part)), part[:, 1]]
            for part in np.array_split(members, -(-len(members) // 64))
        ]
        metrics["clusters/silhouette"] = float(silhouette_score(torch.cat(points), concepts))
    if data.train.boxes is not None:
        metrics["clusters/in_box"] = members_in_box(members, context, data.train)
    if data.train.concepts is not None and data.val.concepts is not None:
        matching = Matching.best(data.train.concepts > 0.5, sphere_labels(work, "train", False))
        present = sphere_labels(work, "val", False)
        metrics["clusters/matched_f1"] = matching.mean_f1(data.val.concepts > 0.5, present)
    return metrics


def members_in_box(members: Ints, context: FilterContext, train: Split) -> float:
    """The mean share of these (M, 2) segments that lies inside the object's box."""
    assert train.boxes is not None
    shares = [
        share_in_box(torch.from_numpy(mask[None]), train.boxes[row])
        for part in np.array_split(members, -(-len(members) // 32))
        for row, mask in zip(part[:, 0], context.masks(part), strict=True)
    ]
    return float(np.mean(shares))

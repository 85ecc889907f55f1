"""Choosing how many parts a class needs, and which looks make one concept."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from acem_core.api import Task
from acem_plugins.heads.grounded.appearance import Appearance
from acem_plugins.heads.grounded.predictor import (
    Predictor,
    fewest_per_class,
    fit_predictor,
    simplest,
)
from acem_plugins.heads.grounded.prototypes import Seen
from acem_plugins.heads.grounded.separating import group_looks, separate
from acem_plugins.heads.grounded.sharing import Merge, merge_path, number_concepts
from acem_plugins.heads.grounded.votes import Votes

if TYPE_CHECKING:
    from acem_plugins.heads.grounded import Grounded


def choose_concepts(
    seen: Seen, appearance: Appearance, votes: Votes, least: int, options: Grounded, task: Task
) -> tuple[Tensor, Predictor]:
    """(P, V) the concepts, and their predictor from before they were separated."""
    concepts, owners = number_concepts(appearance.exists, []), appearance.varieties.owners
    priority = votes.priority(concepts)
    size, _ = fewest_per_class(votes.evidence(concepts), priority, options.per_class, least)
    ranks = priority.argsort(dim=1, descending=True, stable=True).argsort(1)
    used = appearance.exists & (size > ranks.gather(1, concepts.T.clamp(min=0)).T)
    # Separating adds concepts, so a stated number of them rules it out.
    may_separate = options.per_class == "auto" and task.count is None
    groups = group_looks(seen, appearance.varieties) * may_separate
    used &= torch.zeros_like(concepts).index_add_(1, owners, groups) == 0
    means = seen.means(seen.vectors, task.shape.classes).transpose(0, 1)

    def after(merges: list[Merge]) -> tuple[Tensor, Predictor]:
        merged = number_concepts(appearance.exists, merges)
        return merged, fit_predictor(votes.evidence(merged), votes.priority(merged), size)

    def best_stop(path: list[Merge]) -> tuple[Tensor, Predictor]:
        stops = _stops(path, int(used.sum()), votes.cues.values.shape[1], options.shared, task)
        return simplest(after(path[:stop]) for stop in stops)

    concepts, predictor = best_stop(path := merge_path(means, used))
    if options.shared == "auto" and task.count is None:
        # Classes that are combinations, as of a plant and a disease, have several looks in common.
        freer = merge_path(means, used, most_common=len(used))
        if freer != path and (other := best_stop(freer))[1].clearly_beats(predictor):
            concepts, predictor = other
    return separate(concepts, groups, owners), predictor


def _stops(path: list[Merge], looks: int, cues: int, shared: float | str, task: Task) -> list[int]:
    """How many merges to try, the most first."""
    if task.count is not None:
        return [int(np.clip(looks + cues - task.count, 0, len(path)))]
    if isinstance(shared, float):
        reached = [0.0, *(merge.shared for merge in path)]
        if reached[-1] < shared:
            task.notes.append(
                f"head.shared is {shared}, but only {reached[-1]:.0%} of the looks of parts can "
                "serve several classes. The others are too unlike each other to merge."
            )
        return [next((i for i, share in enumerate(reached) if share >= shared), len(path))]
    return sorted({round(len(path) * step / 5) for step in range(6)}, reverse=True)

"""Concept acquisition: cluster each class, filter, aggregate. Training images only."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from acem_core.concepts.aggregation import aggregate
from acem_core.concepts.bank import ConceptBank
from acem_core.concepts.clustering import cluster_classes
from acem_core.concepts.clusters import Cluster, Dropped
from acem_core.concepts.filtering import FilterContext, apply_filters
from acem_core.errors import AcemError
from acem_core.recipe.model import Recipe
from acem_core.storage.blobs import Arrays


@dataclass(frozen=True)
class Discovery:
    bank: ConceptBank
    dropped: list[Dropped]

    def pack(self) -> tuple[Arrays, Any]:
        clusters = [*self.bank.clusters, *(dropped.cluster for dropped in self.dropped)]
        arrays = self.bank.arrays() | {
            "labels": np.array([cluster.label for cluster in clusters]),
            "sizes": np.array([len(cluster) for cluster in clusters]),
            "means": np.stack([cluster.centre for cluster in clusters]),
            **{
                name: np.concatenate([getattr(cluster, name) for cluster in clusters])
                for name in ("members", "distances", "areas")
            },
        }
        return arrays, [(dropped.reason, dropped.by) for dropped in self.dropped]

    @classmethod
    def unpack(cls, arrays: Arrays, reasons: Any) -> Self:
        ends = np.cumsum(arrays["sizes"])[:-1]
        parts = (np.split(arrays[name], ends) for name in ("members", "distances", "areas"))
        clusters = list(map(Cluster, arrays["labels"].tolist(), arrays["means"], *parts))
        kept = len(clusters) - len(reasons)
        bank = ConceptBank.from_arrays(arrays, tuple(clusters[:kept]))
        return cls(
            bank, [Dropped(c, *why) for c, why in zip(clusters[kept:], reasons, strict=True)]
        )


def discover(recipe: Recipe, context: FilterContext, workers: int) -> Discovery:
    segments, seed = context.segments, recipe.seed
    found = cluster_classes(segments, context.discovery_rows, recipe.clusterer, seed, workers)
    if not found:
        raise AcemError(
            f"The clusterer '{recipe.clusterer.name}' found no cluster in any class. Lower its "
            "minimum cluster size, use more images or segments, or try clusterer.use=kmeans."
        )
    kept, dropped = apply_filters(recipe.filters, found, context)
    if not kept:
        counts = Counter(each.by for each in dropped)
        tally = ", ".join(f"{count} by '{name}'" for name, count in counts.items())
        raise AcemError(
            f"The filters dropped every cluster ({tally}); for example: {dropped[-1].reason}. "
            "Add images, ask the clusterer for fewer clusters, or set filters=[]."
        )
    return Discovery(aggregate(kept, segments, recipe.concepts, seed), dropped)

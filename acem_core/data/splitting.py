"""Making the splits that a data set lacks."""

import re
from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from acem_core.arrays import Ints
from acem_core.data.dataset import Split
from acem_core.data.survey import survey

_SPELLINGS = {
    "train": "train|training|trn",
    "val": "val|valid|validation|validate|dev",
    "test": "test|testing|tst",
}


def split_name(text: str) -> str | None:
    """ "train", "val" or "test" for the usual spellings, such as `Training` or `test_set`."""
    for name, spellings in _SPELLINGS.items():
        if re.fullmatch(rf"(seg_)?({spellings})([ _-]?(set|data|images))?", text.strip().lower()):
            return name
    return None


def make_splits(
    images: Split,
    *,
    seed: int,
    stated: Sequence[str] | None = None,
    groups: Sequence[str] | None = None,
    val: float = 0.15,
    test: float = 0.2,
) -> tuple[Split, Split, Split]:
    """Train, val and test. Those that `stated` (a split name an image) lacks are drawn from its
    training images, with the given share of each class. A share of 0 leaves a split empty.

    Identical images stay together, and so do images with the same non-empty entry in `groups`.
    """
    names = np.array(stated if stated is not None else ["train"] * len(images), dtype="U5")
    shares = {"test": test, "val": val}
    wanted = {name: share for name, share in shares.items() if share and name not in names}
    if wanted:
        looks = [finding.look for finding in survey(images.images)]
        units = _units(looks, groups or [""] * len(images))
        pool = np.flatnonzero(names == "train")
        sizes = np.bincount(images.labels[pool], minlength=images.labels.max(initial=0) + 1)
        generator = np.random.default_rng(seed)
        for name, share in wanted.items():
            pool = np.flatnonzero(names == "train")
            quota = np.maximum(np.rint(sizes * share), 1).astype(np.int64)
            names[pool[_draw(units[pool], images.labels[pool], quota, generator)]] = name
    train, held_val, held_test = (images.take(np.flatnonzero(names == name)) for name in _SPELLINGS)
    return train, held_val, held_test


def _units(looks: Sequence[str], groups: Sequence[str]) -> Ints:
    """Number the sets of images that must stay together. The numbers follow content, so that
    renaming files does not change the split."""
    _, copy = np.unique(looks, return_inverse=True)
    labels, group = np.unique(groups, return_inverse=True)
    linked = labels[group] != ""
    nodes = len(looks) + len(labels)
    edges = (copy[linked], len(looks) + group[linked])
    graph = coo_array((np.ones(linked.sum()), edges), shape=(nodes, nodes))
    units: Ints = connected_components(graph, directed=False)[1][copy]
    return units


def _draw(units: Ints, labels: Ints, quota: Ints, generator: np.random.Generator) -> Ints:
    """Rows of whole units that come close to each class's quota and leave it a training image."""
    order = np.argsort(units, kind="stable")
    members = np.split(order, np.flatnonzero(np.diff(units[order])) + 1)
    left, need = np.bincount(labels, minlength=len(quota)), quota.copy()
    drawn: list[int] = []
    shuffled = generator.permutation(len(members))
    # The second pass serves classes whose units are all too large for their quota.
    for last_resort in (False, True):
        for index in shuffled:
            classes, counts = np.unique(labels[members[index]], return_counts=True)
            if not len(classes) or (left[classes] <= counts).any():
                continue
            closer = np.abs(need[classes] - counts).sum() < np.abs(need[classes]).sum()
            if (need[classes] == quota[classes]).all() if last_resort else closer:
                need[classes] -= counts
                left[classes] -= counts
                drawn += members[index].tolist()
                members[index] = order[:0]
    return np.array(drawn, dtype=np.int64)

"""Notes on a fitted model, where it is not what the user would expect."""

from collections.abc import Iterator

import numpy as np

from acem_core.errors import listed
from acem_core.model.model import Model


def on_discovery(model: Model) -> Iterator[str]:
    if model.bank is not None:
        served = model.bank.classes
    elif (weights := model.module.weights()) is not None:
        served = weights.any(1).nonzero()[:, 0].numpy()
    else:
        return
    if barren := [f"'{model.classes[i]}'" for i in np.setdiff1d(range(len(model.classes)), served)]:
        yield (
            f"Classes with no concept of their own ({len(barren)}): {listed(barren)}. They are "
            "told apart by the other classes' concepts."
        )


def on_count(model: Model, asked: int | str) -> Iterator[str]:
    """`asked` is the recipe's `concepts.count`, which a head that makes its own may not reach."""
    if isinstance(asked, int) and len(model.concepts) != asked:
        yield (
            f"concepts.count is {asked}, but the {model.classifier.head.name} head made "
            f"{len(model.concepts)} concepts. See its options for how to change that."
        )


def on_refit(old: Model, new: Model) -> Iterator[str]:
    if added := [id for id in new.concepts.ids if id not in old.concepts.ids]:
        yield f"New concepts took the place of what was rejected: {listed(added)}."
    if idle := [id for id in _unused(new) if id not in _unused(old)]:
        yield f"No class uses these concepts any more: {listed(idle)}."
    before, now = (dict(zip(m.concepts.ids, m.concepts.seen_in, strict=True)) for m in (old, new))
    if faded := [id for id in now if now[id] < before.get(id, 0) // 2]:
        yield (
            f"These concepts are now found in under half as many test images: {listed(faded)}. "
            "They rested on what was erased, so check that their names still fit."
        )


def _unused(model: Model) -> list[int]:
    if (weights := model.module.weights()) is None:
        return []
    return [id for id, used in zip(model.concepts.ids, weights.any(0), strict=True) if not used]

"""Fitting a head, or fetching the result of having done so."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from acem_core.components.kinds import Head
from acem_core.features.backbones import Backbones, vector_length
from acem_core.features.erasure import Erasure
from acem_core.heads.bottleneck import Shape
from acem_core.heads.task import Examples, Parent, Task
from acem_core.model.classifier import Classifier
from acem_core.runs.supervision import Supervision
from acem_core.storage.blobs import Arrays, find_blobs
from acem_core.storage.tensors import section, to_arrays

if TYPE_CHECKING:
    from acem_core.runs.workspace import Workspace


@dataclass(frozen=True)
class Continuation:
    """What a refit starts from. The parent's networks stay as they are, even if it trained them."""

    parent: Parent
    backbones: Backbones
    erasure: Erasure | None


def fit(
    work: Workspace, head: Head, concepts: Supervision, role: str, start: Continuation | None = None
) -> Classifier:
    def compute(folder: Path) -> tuple[Arrays, Any]:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(work.recipe.seed)
            task = _task(work, head, concepts, start)
            task.checkpoints = folder
            task.on_checkpoint = lambda curve: work.on_curve(role, curve)
            module = head.fit(task)
        arrays = to_arrays(module.state_dict(), "head")
        if task.encoder is not None:
            arrays |= to_arrays(task.encoder.state_dict(), "encoder")
        return arrays, {"shape": asdict(module.shape), "curve": task.curve, "notes": task.notes}

    inputs: list[Any] = [head, concepts.key, concepts.train, concepts.val]
    if "segments" in head.reads:
        inputs += [work.backbones.segments.key, work.recipe.space]
    if start is not None:
        inputs += [to_arrays(start.parent.module.state_dict(), ""), start.parent.kept]
        inputs += [start.erasure and start.erasure.arrays()]
    key = work.key(inputs)
    arrays, facts = work.cache.fetch("head", key, compute)
    for checkpoint in find_blobs(work.cache.entry("head", key), "checkpoint*"):
        checkpoint.unlink(missing_ok=True)
    work.curves[role] = facts["curve"]
    work.notes += facts["notes"]
    backbones = start.backbones if start else work.backbones
    if trained := section(arrays, "encoder"):
        backbones = backbones.with_encoder_state(trained)
    return Classifier.restore(head, Shape(**facts["shape"]), section(arrays, "head"), backbones)


def _task(work: Workspace, head: Head, concepts: Supervision, start: Continuation | None) -> Task:
    recipe, data = work.recipe, work.data
    backbones, erasure = (start.backbones, start.erasure) if start else (None, None)
    tables = (work.table(split, head.reads, backbones) for split in ("train", "val"))
    train, val = (replace(table, erasure=erasure) for table in tables)
    tuned = "image" in head.reads and not recipe.encoder.frozen and start is None
    encoder = work.backbones.new_encoder() if tuned else None
    first = train.take(np.arange(1))
    shape = Shape(
        classes=len(data.classes),
        concepts=concepts.train.shape[1],
        image=vector_length(encoder, recipe.images.size) if encoder else first.image.shape[-1],
        segment=first.segments.shape[-1],
        whole=first.whole.shape[-1],
    )
    return Task(
        shape,
        Examples(train, data.train.labels, concepts.train),
        Examples(val, data.val.labels, concepts.val),
        recipe.training,
        work.runtime,
        recipe.seed,
        classes=data.classes,
        bank=concepts.bank,
        count=None if recipe.concepts.count == "auto" else recipe.concepts.count,
        blackbox=work.blackbox if head.has_concepts else None,
        parent=start.parent if start else None,
        encoder=encoder,
        encoder_rate=recipe.encoder.rate_factor,
    )

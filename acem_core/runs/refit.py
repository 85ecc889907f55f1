"""Training a run's model again without the concepts that a person rejected."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from acem_core.arrays import Ints
from acem_core.components.kinds import Component
from acem_core.concepts.labelling import label
from acem_core.errors import AcemError
from acem_core.heads.task import Parent
from acem_core.model.concepts import Concepts
from acem_core.model.loading import load
from acem_core.model.model import Model
from acem_core.recipe.layers import Overrides
from acem_core.runs import remarks
from acem_core.runs.cues import erase_cues
from acem_core.runs.fitting import Continuation, fit
from acem_core.runs.origin import recipe_of, require_same_data
from acem_core.runs.pipeline import Outcome, evaluate
from acem_core.runs.record import MODEL, Refit, Run
from acem_core.runs.running import execute
from acem_core.runs.supervision import Supervision, supervise
from acem_core.runs.workspace import SEGMENTS, Workspace
from acem_core.storage.keys import digest, start_afresh


def refit(
    folder: str | Path,
    drop: Sequence[int | str],
    out: str | Path | None = None,
    overrides: Overrides = (),
    *,
    components: Iterable[type[Component]] = (),
) -> Run:
    """A new run without the concepts in `drop`, by id or name. The old run is not touched.
    If the data has moved, `overrides` such as `dataset.path=NEW` say where it is."""
    start_afresh()
    parent = Run(Path(folder).expanduser().resolve())
    record = parent.record
    name = f"{record.name.removesuffix(' refit')} refit"
    device = record.recipe["compute"]["device"]
    model = load(parent.folder / MODEL, device=device, components=components)
    recipe = recipe_of(parent, model, overrides, name)
    dropped = sorted({model.concepts.position(concept) for concept in drop})
    if not 0 < len(dropped) < len(model.concepts):
        raise AcemError("Name at least one concept to drop, and keep at least one.")
    rejected = [*(record.refit.dropped if record.refit else ())]
    rejected += [model.concepts.ids[position] for position in dropped]

    def stages(work: Workspace) -> Outcome:
        require_same_data(parent, work.checked)
        _carry_over(work, parent, model)
        refitted = replace(_retrain(work, model, dropped, rejected), name=name)
        outcome = evaluate(work, refitted)
        work.notes += remarks.on_refit(model, refitted)
        link = Refit(parent=str(parent.folder), parent_run_id=record.run_id, dropped=rejected)
        return replace(outcome, refit=link)

    tags = {"acem.recipe": record.name, "acem.dropped": ", ".join(map(str, rejected))}
    if record.run_id:
        tags["mlflow.parentRunId"] = record.run_id
    return execute(recipe, out, stages, tags)


def _carry_over(work: Workspace, parent: Run, old: Model) -> None:
    """The parent's networks and black box, whatever has become of weights files and the cache."""
    states = dict(old.classifier.backbones.states)
    if not work.recipe.encoder.frozen:
        states.pop("encoder", None)  # The head trained it, so it is not the recipe's.
    elif work.backbones.shared and "encoder" in states:
        states["space"] = states["encoder"]
    work.backbones.states = states
    work.baseline_answers = parent.test["blackbox"]
    work.curves |= parent.record.curves
    if old.blackbox is not None:
        work.backbones.blackbox = old.blackbox.as_blackbox
    if old.projection is not None:
        work.projection = old.projection


def _retrain(work: Workspace, old: Model, dropped: list[int], rejected: list[int]) -> Model:
    kept = np.delete(np.arange(len(old.concepts)), dropped)
    with work.clock("erase"):
        erasure = erase_cues(work, old, dropped)
    concepts = _supervision(work, old, kept)
    start = Continuation(Parent(old.module, kept), old.classifier.backbones, erasure)
    with work.clock("train"):
        classifier = fit(work, old.classifier.head, concepts, "head", start)
    ids = [old.concepts.ids[position] for position in kept]
    unused = max(*old.concepts.ids, *rejected) + 1
    ids += range(unused, unused + classifier.module.shape.concepts - len(kept))
    names = {id: name for id, name in old.concepts.given.items() if id in ids}
    bank, exemplars = None, {}
    if old.bank is not None:  # Its exemplars show clusters, which a refit leaves as they are.
        bank = concepts.bank
        exemplars = {id: strip for id, strip in old.concepts.exemplars.items() if id in ids}
    carried = Concepts(tuple(ids), names, exemplars)
    return replace(old, concepts=carried, classifier=classifier, bank=bank, erasure=erasure)


def _supervision(work: Workspace, old: Model, kept: Ints) -> Supervision:
    if work.recipe.concepts.source != "discovered":
        everything = supervise(work)
        ids = np.array(old.concepts.ids)[kept]
        return everything.select(ids[ids < everything.train.shape[1]])
    if old.bank is None:  # The head made its own concepts from the bank.
        return supervise(work)
    bank, own = old.bank.select(kept), work.recipe.concepts.labelling == "own_class"
    with work.clock("label"):
        train, val = (
            label(bank, work.table(name, SEGMENTS), work.data.splits[name].labels if own else None)
            for name in ("train", "val")
        )
    return Supervision(train, val, bank, key=digest(bank.arrays()))

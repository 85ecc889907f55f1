"""The stages of a run, in order."""

from dataclasses import dataclass, field

import numpy as np

from acem_core.concepts.clusters import Dropped
from acem_core.evaluation.clusters import cluster_metrics
from acem_core.evaluation.scoring import Scores, score
from acem_core.model.classifier import Classifier
from acem_core.model.concepts import Concepts
from acem_core.model.model import Model
from acem_core.pictures.exemplars import concept_pictures
from acem_core.runs import remarks
from acem_core.runs.fitting import fit
from acem_core.runs.record import Refit
from acem_core.runs.supervision import Supervision, supervise
from acem_core.runs.workspace import Workspace


@dataclass(frozen=True)
class Outcome:
    model: Model
    scores: Scores
    dropped: list[Dropped] = field(default_factory=list)
    refit: Refit | None = None


def train(work: Workspace) -> Outcome:
    head = work.recipe.head
    concepts = supervise(work)  # Segment, embed, cluster, filter, aggregate, label.
    with work.clock("train"):
        classifier = fit(work, head, concepts, "head")
    model = assemble(work, classifier, concepts)
    if concepts.bank is not None and model.bank is None:
        work.notes += remarks.on_count(model, work.recipe.concepts.count)
    return evaluate(work, model)


def assemble(work: Workspace, classifier: Classifier, concepts: Supervision) -> Model:
    recipe, count = work.recipe, classifier.module.shape.concepts
    reads_segments = "segments" in classifier.head.reads
    has_space = reads_segments or concepts.bank is not None
    names = concepts.names if len(concepts.names) == count else ()
    return Model(
        recipe.tracking.run_name or recipe.name,
        work.data.classes,
        Concepts(tuple(range(count)), dict(enumerate(names))),
        classifier,
        recipe.registry,
        projection=work.projection if has_space else None,
        bank=None if reads_segments else concepts.bank,
        blackbox=work.baseline if has_space and work.backbones.space_needs_blackbox else None,
        precision=recipe.compute.precision,
    )


def evaluate(work: Workspace, model: Model) -> Outcome:
    source = work.recipe.concepts.source if model.concepts else None
    # An annotated concept's id is its column in the annotations.
    ids = np.array(model.concepts.ids)
    annotated = ids[ids < len(work.data.concept_names)] if source == "annotated" else None
    with work.clock("evaluate"):
        scores = score(work, model, annotated)
        if source == "discovered":
            scores.metrics |= cluster_metrics(work)
            work.notes += remarks.on_discovery(model)
    with work.clock("pictures"):
        model.concepts.exemplars = model.concepts.exemplars or concept_pictures(work, model)
    model.concepts.seen_in = tuple((scores.test.probabilities > 0.5).sum(0).tolist())
    model.concepts.test_images = len(work.data.test)
    model.learnt_from = frozenset(work.checked.digests["train"] + work.checked.digests["val"])
    return Outcome(model, scores, work.discovery.dropped if source == "discovered" else [])

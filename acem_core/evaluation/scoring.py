"""Every figure of a run, by its key in `metrics.json`."""

from dataclasses import dataclass, field, replace

import numpy as np
import torch

from acem_core.arrays import Bools, Ints
from acem_core.evaluation.cas import MAX_IMAGES, cas
from acem_core.evaluation.deletion import deletion
from acem_core.evaluation.matching import Matching
from acem_core.evaluation.observation import Observed, balanced_accuracy, detections, observe
from acem_core.evaluation.regions import region_metrics, sightings
from acem_core.evaluation.reliance import InterventionCurves, intervention_curves, reliance
from acem_core.features.table import FeatureTable
from acem_core.model.model import Model
from acem_core.runs.workspace import SEGMENTS, Workspace


@dataclass
class Scores:
    test: Observed
    blackbox: Ints
    """(N,) the black box's prediction for each test image."""
    metrics: dict[str, float] = field(default_factory=dict)
    interventions: InterventionCurves | None = None
    matched: dict[str, int] = field(default_factory=dict)
    """The id of the concept that stands for each true concept."""


def features(
    work: Workspace, model: Model, split: str, regions: bool = False, subset: Ints | None = None
) -> FeatureTable:
    """A split as the model sees it."""
    reads = model.classifier.head.reads | (SEGMENTS if regions else frozenset())
    table = work.table(split, reads, model.classifier.backbones, subset)
    return replace(table, erasure=model.erasure)


def score(work: Workspace, model: Model, annotated: Ints | None) -> Scores:
    """`annotated` gives the true concept behind each of the head's, if it was trained on them."""
    data, module, labels = work.data, model.module, work.data.test.labels
    table = features(work, model, "test")
    test, val = observe(module, table), observe(module, features(work, model, "val"))
    baseline = work.baseline_answers
    scores = Scores(test, baseline)
    metrics = scores.metrics
    metrics |= {
        "test/accuracy": float((test.predicted == labels).mean()),
        "test/balanced_accuracy": balanced_accuracy(labels, test.predicted),
        "test/majority_accuracy": float(np.bincount(labels).max() / len(labels)),
        "val/accuracy": float((val.predicted == data.val.labels).mean()),
        "blackbox/accuracy": float((baseline == labels).mean()),
        "blackbox/agreement": float((baseline == test.predicted).mean()),
    }
    if model.concepts:
        metrics |= _usage(model, test.probabilities > 0.5, labels)
        metrics |= reliance(module, table, labels, test.probabilities, work.recipe.seed)
        metrics["trust/chance_accuracy"] = float(
            np.bincount(labels, minlength=len(data.classes))[test.predicted].mean() / len(labels)
        )
        metrics |= _grounding(work, model)
    if data.test.concepts is None or data.val.concepts is None:
        return scores
    truth = data.test.concepts > 0.5
    partner = np.zeros(truth.shape[1], np.int64)
    if model.concepts:
        matching = Matching.best(data.val.concepts > 0.5, val.probabilities > 0.5)
        if annotated is not None:
            matching = replace(matching, true=annotated, found=np.arange(len(annotated)))
            matching.closest[annotated] = matching.found
        partner = matching.closest
        pairs = zip(matching.true, matching.found, strict=True)
        scores.matched = {data.concept_names[t]: model.concepts.ids[f] for t, f in pairs}
        metrics["concepts/matched_f1"] = matching.mean_f1(truth, test.probabilities > 0.5)
        if data.concepts_per_image:
            scores.interventions = intervention_curves(
                module, table, labels, data.test.concepts, matching, work.recipe.seed
            )
            metrics["intervene/full_accuracy"] = scores.interventions.random[-1]
        else:
            work.notes.append(
                "Interventions are not scored, since the true concepts follow from the class."
            )
    if work.recipe.evaluation.cas:
        with work.clock("cas"):
            metrics |= _alignment(model, table, truth, partner)
    return scores


def _usage(model: Model, present: Bools, labels: Ints) -> dict[str, float]:
    typical = sum(present[labels == label].mean(0) >= 0.25 for label in np.unique(labels))
    metrics = {
        "concepts/count": len(model.concepts),
        "concepts/per_decision": float(present.sum(1).mean()),
        "concepts/shared": float(np.mean(typical >= 2)),
    }
    if (weights := model.module.weights()) is not None:
        metrics["concepts/count"] = int(weights.any(0).sum())
        metrics["concepts/per_class"] = float((weights != 0).sum(1).float().mean())
    return metrics


def _grounding(work: Workspace, model: Model) -> dict[str, float]:
    if model.projection is None:
        return {}
    test, recipe = work.data.test, work.recipe
    # Drawn with the data set's seed, so that all heads and seeds share the cached features.
    sample = np.random.default_rng(recipe.dataset.seed).permutation(len(test))
    sample, subset = np.sort(sample[: recipe.evaluation.sample]), None
    if "segments" not in model.classifier.head.reads and not work.backbones.shared:
        if not len(sample):
            return {}
        test, subset, sample = test.take(sample), sample, np.arange(len(sample))
    table = features(work, model, "test", regions=True, subset=subset)
    seen = sightings(model, table)
    metrics = region_metrics(seen, test, work.data.part_names, len(model.concepts))
    with work.clock("deletion"):
        return metrics | deletion(model, sightings(model, table, sample), test.images, recipe.seed)


def _alignment(model: Model, table: FeatureTable, truth: Bools, partner: Ints) -> dict[str, float]:
    rows = np.sort(np.random.default_rng(0).permutation(len(truth))[:MAX_IMAGES])
    truth = truth[rows]
    if not (truth.any(0) & ~truth.all(0)).any():
        return {}
    used, partner = np.unique(partner, return_inverse=True)
    found = detections(model.module, table, rows)
    vectors = torch.cat([model.module.represent(detection)[:, used] for _, detection in found])
    real, chance = cas(vectors.float().numpy(), truth, partner)
    return {"test/cas": real, "test/cas_shuffled": chance}

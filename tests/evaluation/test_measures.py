import numpy as np
import pytest
import torch
from sklearn.metrics import balanced_accuracy_score, f1_score

from acem_core.api import Bottleneck, Detection, FeatureTable, Shape, Split
from acem_core.comparison.results import recurring
from acem_core.evaluation.deletion import elsewhere
from acem_core.evaluation.matching import Matching, f1_matrix
from acem_core.evaluation.observation import balanced_accuracy, observe
from acem_core.evaluation.regions import Sighting, region_metrics
from acem_core.evaluation.reliance import intervention_curves, reliance
from acem_core.features.table import MemoryRows

LABELS = np.arange(400) % 4
TRUTH = np.eye(4, dtype=np.float32)[LABELS]


class Reads(Bottleneck):
    """Its logits are the image's vector. It classifies from its concepts, or behind their back."""

    def __init__(self, honest):
        super().__init__(Shape(4, 4))
        self.honest = honest

    def detect(self, features):
        return Detection(features.image, features.image)

    def classify(self, detection, interventions=None):
        return self.honest * detection.values(interventions) + (1 - self.honest) * detection.state


def table(logits):
    return FeatureTable(MemoryRows({"vector": logits}))


@pytest.mark.parametrize(("honest", "shuffled"), [(1, 0.25), (0, 1)])
def test_shuffling_tells_a_head_that_uses_its_concepts_from_one_that_does_not(honest, shuffled):
    module, features = Reads(honest), table(8 * TRUTH - 4)
    found = reliance(module, features, LABELS, observe(module, features).probabilities, 0)
    assert found["trust/shuffled_accuracy"] == pytest.approx(shuffled, abs=0.06)
    assert found["trust/hard_accuracy"] == 1


@pytest.mark.parametrize("seed", range(3))
def test_few_images_get_every_other_images_concepts(seed):
    module, features = Reads(1), table(8 * TRUTH[:12] - 4)
    found = reliance(module, features, LABELS[:12], observe(module, features).probabilities, seed)
    assert found["trust/shuffled_accuracy"] == pytest.approx(2 / 11)


def test_rounding_exposes_what_hides_below_one_half():
    module, features = Reads(1), table(TRUTH - 4)
    observed = observe(module, features)
    assert (observed.predicted == LABELS).all()
    assert (
        reliance(module, features, LABELS, observed.probabilities, 0)["trust/hard_accuracy"] == 0.25
    )


def test_checking_the_most_uncertain_concept_first_pays():
    # The true concept is unsure, and a wrong one is fairly sure.
    logits = np.where(TRUTH, -0.1, np.where(np.roll(TRUTH, 1, 1), 2, -6)).astype(np.float32)
    matching = Matching(np.arange(4), np.arange(4), np.arange(4))
    curves = intervention_curves(Reads(1), table(logits), LABELS, TRUTH, matching, 0)
    assert (curves.counts, curves.uncertain) == ([0, 1, 2, 3, 4], [0, 1, 1, 1, 1])
    assert curves.random == pytest.approx([0, 1 / 2, 5 / 6, 1, 1], abs=0.07)


def test_matching_is_one_to_one_and_an_unmatched_concept_scores_zero():
    truth = TRUTH > 0
    present = truth[:, [2, 0, 0]]
    matching = Matching.best(truth, present)
    assert matching.mean_f1(truth, present) == 0.5
    assert matching.closest[2] == 0
    assert recurring(truth, present) == 0.5
    assert recurring(present, truth) == pytest.approx(2 / 3)


def test_f1_and_balanced_accuracy_are_scikit_learns():
    generator = np.random.default_rng(0)
    first, second = generator.random((2, 200, 1)) < 0.3
    assert f1_matrix(first, second)[0, 0] == pytest.approx(f1_score(first, second))
    labels, predicted = generator.choice(3, (2, 200), p=[0.8, 0.15, 0.05])
    assert balanced_accuracy(labels, predicted) == pytest.approx(
        balanced_accuracy_score(labels, predicted)
    )


def test_region_measures_on_known_shapes():
    masks = torch.zeros(2, 4, 4, dtype=torch.bool)
    masks[0, :2, :2] = masks[1, 3] = True
    parts = np.tile(np.float32([[0.2, 0.2], [0.5, 0.9], [np.nan, np.nan]]), (10, 1, 1))
    parts[:2, 0] = np.nan  # With the head hidden, the nearest part is the leg.
    boxes = np.tile(np.float32([0, 0, 0.375, 1]), (10, 1))
    seen = (Sighting(row, np.arange(2), np.ones(2), masks) for row in range(10))
    found = region_metrics(seen, Split([], LABELS, None, boxes, parts), ("head", "leg", "tail"), 3)
    assert found == pytest.approx(
        {
            "concepts/area": 0.25,
            "concepts/in_box": (0.75 + 0.375) / 2,
            "concepts/part_purity": (0.8 + 1) / 2,
            "concepts/top_part_share": 0.5,
        }
    )


def test_the_deletion_control_is_as_large_and_elsewhere():
    region = np.zeros((20, 20), bool)
    region[3:11, 5:12] = True
    control = elsewhere(region, np.random.default_rng(0))
    assert control.sum() == region.sum()
    assert not (control & region).any()

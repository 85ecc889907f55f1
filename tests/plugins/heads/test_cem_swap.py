import numpy as np
import pytest
import torch

from acem_core.api import Examples, FeatureTable, Shape, Task
from acem_core.evaluation.observation import observe
from acem_core.evaluation.reliance import reliance
from acem_core.features.runtime import Runtime
from acem_core.features.table import MemoryRows
from acem_core.recipe.sections import ComputeSettings, TrainingSettings
from acem_plugins.heads.cem import Cem

CLASSES = 4


def examples(count, seed):
    """Vectors that show the class plainly, with one concept a class."""
    labels = np.arange(count) * CLASSES // count
    vectors = np.random.default_rng(seed).normal(0, 0.1, (count, 8)) + np.eye(8)[labels]
    table = FeatureTable(MemoryRows({"vector": vectors.astype(np.float32)}))
    return Examples(table, labels, np.eye(CLASSES, dtype=bool)[labels])


@pytest.mark.parametrize(("swap", "relies"), [(0, False), (0.5, True)])
def test_swapped_embeddings_make_the_class_follow_the_concepts(swap, relies):
    runtime = Runtime.choose(ComputeSettings(device="cpu", precision="float32"))
    settings = TrainingSettings(epochs=25, learning_rate=0.02)
    task = Task(Shape(CLASSES, CLASSES, 8), examples(120, 0), examples(40, 1), settings, runtime, 0)
    torch.manual_seed(0)
    module, test = Cem(swap=swap).fit(task).requires_grad_(False), examples(200, 2)
    seen = observe(module, test.features)
    shuffled = reliance(module, test.features, test.labels, seen.probabilities, 0)
    assert (seen.predicted == test.labels).all()
    assert (shuffled["trust/shuffled_accuracy"] < 0.35) == relies

import numpy as np
import pytest

from acem_plugins.heads.grounded import Grounded
from acem_plugins.heads.grounded.scope import WIDENED, surely_fewer
from tests.plugins.heads.grounded import creatures


def test_classes_that_differ_in_their_ground_get_concepts_there():
    unseen, task = creatures.habitats(25, 0.1, seed=2), creatures.habitat_task(0.1)
    assert creatures.accuracy(Grounded(salient=0.12).fit(task), unseen) < 0.5
    assert task.notes == []
    assert creatures.accuracy(Grounded().fit(task), unseen) > 0.95
    assert task.notes == [WIDENED]


def test_concepts_keep_to_the_object_where_that_tells_the_classes_apart():
    task, unseen = creatures.task(), creatures.flock(10, seed=2)
    # The whole image's vector gives the class away, and so would the ground.
    for examples in (task.train, task.val):
        arrays = examples.features.segment_rows.arrays
        ground = 0.1 * np.eye(creatures.WIDTH, dtype=np.float32)[-1 - examples.labels]
        arrays["vector"] += ground
        arrays["segments"] += ground[:, None] * (arrays["segments"][..., :1] < 0.5)
    regions = Grounded().fit(task).detect(unseen.features).regions.any(1).numpy()
    assert (unseen.parts[regions] >= 0).all()
    assert task.notes == []


def test_a_whole_image_that_knows_more_than_any_segment_widens_nothing():
    task = creatures.habitat_task(0)
    for examples in (task.train, task.val):
        examples.features.segment_rows.arrays["vector"][:, -4:] += 0.01 * np.eye(4)[examples.labels]
    Grounded().fit(task)
    assert task.notes == []


@pytest.mark.parametrize(
    ("errors", "usual", "sure"),
    [(0, 2, False), (0, 3, True), (15, 20, False), (10, 20, True), (900, 1000, False)],
)
def test_a_gain_must_be_large_and_no_chance(errors, usual, sure):
    assert surely_fewer(errors, usual) == sure

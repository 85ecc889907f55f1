"""Classes that hold several breeds, each with its own look of every part."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from acem_core.heads.task import Parent
from acem_plugins.heads.grounded import Grounded
from acem_plugins.heads.grounded.separating import rejoin, separate
from tests.plugins.heads.grounded.creatures import PARTS, accuracy, kennel, kennel_task

HEAD = Grounded(parts=3, salient=0.18)
UNSEEN = kennel(10, seed=2)


@pytest.fixture(scope="module")
def module():
    return HEAD.fit(kennel_task())


def present(module):
    return (module.detect(UNSEEN.features).probabilities > 0.5).numpy()


def test_each_breed_gets_its_own_concept_for_each_part(module):
    expected = np.repeat(UNSEEN.examples.concepts, PARTS, axis=1)
    assert sorted(present(module).T.tolist()) == sorted(expected.T.tolist())
    assert accuracy(module, UNSEEN) == 1


def test_a_stated_limit_holds_and_the_scores_stay_the_same(module):
    joined = HEAD.model_copy(update={"per_class": 3}).fit(kennel_task())
    assert (joined.weights() > 0).sum(1).tolist() == [3, 3]
    scores = [each.classify(each.detect(UNSEEN.features)) for each in (module, joined)]
    torch.testing.assert_close(*scores, atol=1e-4, rtol=0)


def test_a_stated_count_holds():
    assert HEAD.fit(replace(kennel_task(), count=6)).shape.concepts == 6


def test_a_refit_of_the_restored_model_drops_only_what_was_rejected(module):
    restored = HEAD.build(module.shape)
    restored.load_state_dict(module.state_dict())
    kept = np.arange(1, module.shape.concepts - 1)
    first = HEAD.fit(replace(kennel_task(), parent=Parent(restored, kept)))
    second = HEAD.fit(replace(kennel_task(), parent=Parent(first, np.arange(1, len(kept)))))
    assert np.array_equal(present(first), present(module)[:, kept])
    assert np.array_equal(present(second), present(module)[:, kept[1:]])
    assert second.weights().any(0).all()
    assert accuracy(second, UNSEEN) == 1


def test_separating_can_be_undone():
    concepts, owners = torch.tensor([[0, 1, 1], [2, -1, 3]]), torch.tensor([0, 0, 0, 1, 1, 2])
    groups = torch.tensor([[0, 5, 5, 0, 0, 0], [0, 2, 1, 0, 1, 0]])
    separated = separate(concepts, groups, owners)
    assert separated.tolist() == [[0, 4, 4, 1, 1, 1], [2, 6, 5, -1, -1, 3]]
    again, sources = rejoin(separated, owners, cues=2)
    assert torch.equal(again, concepts)
    assert sources.tolist() == [0, 1, 2, 3, 0, 2, 2, 4, 5]

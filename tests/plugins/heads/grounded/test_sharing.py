import torch

from acem_plugins.heads.grounded.sharing import merge_path, number_concepts


def looks(*degrees):
    """(P, C, 2) unit vectors, from each part's angle in each class."""
    angles = torch.tensor(degrees).float().deg2rad()
    return torch.stack([angles.cos(), angles.sin()], 2)


def merged(means, used=None):
    used = torch.ones(means.shape[:2], dtype=torch.bool) if used is None else used
    return [(merge.part, merge.classes) for merge in merge_path(means, used)]


def test_the_most_alike_merge_first_and_the_unlike_never():
    assert merged(looks([0, 20, 90, 180], [0, 90, 180, 185])) == [(1, (2, 3)), (0, (0, 1))]


def test_twins_share_one_concept_and_keep_the_others_apart():
    assert merged(looks([0, 3, 90], [0, 1, 90], [0, 2, 90])) == [(1, (0, 1))]


def test_twins_that_may_share_more_still_keep_one_concept_apart():
    path = merge_path(
        looks([0, 3, 90], [0, 1, 90], [0, 2, 90]), torch.ones(3, 3) > 0, most_common=3
    )
    assert [(merge.part, merge.classes) for merge in path] == [(1, (0, 1)), (2, (0, 1))]


def test_a_class_keeps_its_only_concept_to_itself():
    used = torch.tensor([[True, True], [True, False]])
    assert merged(looks([0, 1], [0, 90]), used) == []


def test_likeness_does_not_chain():
    assert merged(looks([0, 30, 65], [0, 120, 240])) == [(0, (0, 1))]


def test_concepts_are_numbered_without_gaps():
    exists = torch.tensor([[True, True, True], [True, False, True]])
    (merge,) = merge_path(looks([0, 90, 5], [0, 90, 180]), exists)
    assert (merge.count, merge.shared) == (4, 0.25)
    assert number_concepts(exists, [merge]).tolist() == [[0, 1, 0], [2, -1, 3]]

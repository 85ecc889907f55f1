import numpy as np
import pytest
import torch
from scipy.special import logsumexp
from torch.nn.functional import normalize

from acem_plugins.heads.grounded.appearance import fit_appearance
from acem_plugins.heads.grounded.prototypes import Seen
from acem_plugins.heads.grounded.varieties import by_class, plan_varieties


def breeds(count, kinds, seed=0):
    """Two classes of one part, among which `kinds` noisy looks are dealt out in turn."""
    centres = normalize(torch.randn(kinds, 8, generator=torch.Generator().manual_seed(7)))
    noise = torch.randn(2, count, 8, generator=torch.Generator().manual_seed(seed))
    vectors, whole = 0.1 * noise + centres[torch.arange(count) % kinds]
    return Seen(normalize(vectors)[:, None], torch.ones(count, 1), torch.arange(count) % 2, whole)


def test_a_class_scores_as_an_even_mixture_of_its_varieties():
    scores = 200 * torch.randn(5, 2, 6, generator=torch.Generator().manual_seed(0))
    groups = np.split(scores.numpy(), [3, 4], axis=2)
    expected = np.stack([logsumexp(each, 2, 1 / each.shape[2]) for each in groups], 2)
    found = by_class(scores, torch.tensor([0, 0, 0, 1, 2, 2]))
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ([0, 1, 11, 12, 30, 100, 50_000], [1, 1, 1, 2, 5, 10, 32]),
        ([400] * 200, [5] * 200),
        ([400] * 1000, [1] * 1000),
    ],
)
def test_varieties_grow_with_a_class_and_are_bounded(counts, expected):
    assert plan_varieties(torch.tensor(counts)).bincount().tolist() == expected


def test_classes_of_many_looks_are_split_and_recognised(monkeypatch):
    seen, unseen = breeds(600, 30), breeds(1200, 30, seed=1)

    def errors():
        looks = fit_appearance(seen, torch.arange(600), 2).looks(unseen)
        return int((looks[:, 0].argmax(1) != unseen.labels).sum())

    split = errors()
    monkeypatch.setattr("acem_plugins.heads.grounded.varieties.MOST_A_CLASS", 1)
    assert split < errors() / 2


def test_classes_of_one_look_stay_whole():
    found = fit_appearance(breeds(300, 2), torch.arange(300), 2)
    assert found.prototypes.owners.tolist() == [0, 1]

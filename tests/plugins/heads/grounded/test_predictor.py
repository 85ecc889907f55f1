import numpy as np
import pytest
import torch

from acem_plugins.heads.grounded.predictor import (
    Evidence,
    Predictor,
    fewest_per_class,
    fit_predictor,
)
from acem_plugins.heads.grounded.sampling import even_sample
from acem_plugins.heads.grounded.weighing import sparse_predictor


def evidence(values, labels):
    return Evidence(values, labels, len(labels), torch.ones(int(labels.max()) + 1))


def test_non_negative_weights_can_add_two_digits():
    pairs = torch.cartesian_prod(torch.arange(6), torch.arange(6)).repeat(10, 1)
    values, sums = torch.eye(6)[pairs].flatten(1), pairs.sum(1)
    predictor = fit_predictor(evidence(values, sums), torch.ones(11, 12), 12)
    assert torch.equal((values @ predictor.weight.T + predictor.bias).argmax(1), sums)
    assert predictor.weight.min() == 0


def test_a_class_takes_a_second_concept_only_if_it_needs_one():
    kinds, priority = torch.arange(4).repeat(30), torch.tensor([[2.0, 0, 1, 0], [0, 2, 0, 1]])
    labels = kinds % 2
    either, both = torch.eye(4)[kinds], torch.eye(2)[labels].repeat(1, 2)
    assert fewest_per_class(evidence(either, labels), priority, "auto")[0] == 2
    assert fewest_per_class(evidence(both, labels), priority, "auto")[0] == 1


def test_few_images_give_no_large_weight_to_a_concept_that_does_not_matter():
    for seed in range(4):
        generator = np.random.default_rng(seed)
        true = generator.random((220, 6)) < 0.45
        seen = torch.tensor(true ^ (generator.random((220, 6)) < 0.02)).float()
        labels = torch.tensor(true[:, 0] + 2 * true[:, 1])
        found = Evidence(0.06 + 0.9 * seen, labels, 176, torch.ones(4))
        weight = sparse_predictor(found, torch.arange(0), "auto").weight
        assert weight[:, 2:].max() < min(weight[1, 0], weight[2, 1]) / 4


def test_a_rule_still_gets_its_large_weights_on_few_images():
    pairs = torch.cartesian_prod(torch.arange(6), torch.arange(6)).repeat(10, 1)
    values, sums = torch.eye(6)[pairs].flatten(1), pairs.sum(1)
    predictor = sparse_predictor(evidence(values, sums), torch.arange(0), "auto")
    assert torch.equal((values @ predictor.weight.T + predictor.bias).argmax(1), sums)


def test_a_concept_without_priority_gets_no_weight():
    labels = torch.arange(2).repeat(10)
    predictor = fit_predictor(evidence(torch.eye(2)[labels], labels), torch.zeros(2, 2), 2)
    assert not predictor.weight.any()


def test_a_sample_leaves_no_rare_class_out():
    labels = np.repeat([0, 1, 2], [1000, 3, 50])
    assert np.bincount(labels[even_sample(labels, 23)]).tolist() == [10, 3, 10]


@pytest.mark.parametrize(
    ("loss", "accuracy", "expected"), [(0.7, 0.85, True), (0.7, 0.81, False), (0.9, 0.85, False)]
)
def test_a_clear_gain_needs_less_loss_and_fewer_errors(loss, accuracy, expected):
    assert (
        Predictor(None, None, loss, accuracy).clearly_beats(Predictor(None, None, 1, 0.8))
        == expected
    )

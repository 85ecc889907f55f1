import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from torch.nn.functional import leaky_relu

from acem_core.api import Features, Shape, Targets
from acem_core.conformance import examples
from acem_core.heads.training import Training
from acem_plugins.heads import probe
from acem_plugins.heads.blackbox import BlackBoxHead
from acem_plugins.heads.cbm import Cbm, Hybrid
from acem_plugins.heads.cem import Cem

SHAPE = Shape(classes=4, concepts=3, image=5)
FEATURES = Features(image=torch.randn(6, 5, generator=torch.Generator().manual_seed(0)))


def cem_equations(module, images, forced, donors=slice(None)):
    """Concept by concept, with autograd's own gradients. Images mix their donors' embeddings."""
    width, images = module.options.embedding_size, module.standardise(images)
    weights, biases = module.embed.weight.split(2 * width), module.embed.bias.split(2 * width)
    logits, mixed = [], []
    for weight, bias, value in zip(weights, biases, forced.split(1, 1), strict=True):
        pair = leaky_relu(images @ weight.T + bias, 0.01)
        logits.append(module.score(pair))
        p = logits[-1].sigmoid() if value.isnan().all() else value
        mixed.append(p * pair[donors, :width] + (1 - p) * pair[donors, width:])
    return torch.cat(logits, 1), module.predictor(torch.cat(mixed, 1))


def assert_near(ours, plain, tolerance):
    for found, expected in zip(ours, plain, strict=True):
        assert found.shape == expected.shape
        assert (found - expected).norm() <= tolerance * expected.norm()


SIZES = pytest.mark.parametrize(
    "options", [{"embedding_size": 2}, {"embedding_size": 3, "hidden": [7]}, {}]
)
PRECISIONS = pytest.mark.parametrize(
    ("mixed_precision", "tolerance"), [(False, 1e-5), (True, 0.03)]
)


@SIZES
@PRECISIONS
def test_cem_and_its_gradients_follow_the_equations(options, mixed_precision, tolerance):
    torch.manual_seed(0)
    module, forced = Cem(**options).build(SHAPE).eval(), torch.tensor([[np.nan, 1, 0.25]] * 6)
    images, direction = FEATURES.image.clone().requires_grad_(), torch.randn(6, 7)

    def with_gradients(logits, scores):
        total = (torch.cat([logits, scores], 1) * direction).sum()
        return logits, scores, *torch.autograd.grad(total, [images, *module.parameters()])

    with torch.autocast("cpu", torch.bfloat16, mixed_precision):
        detection = module.detect(Features(image=images))
        scores = module.classify(detection, forced)
    expected = with_gradients(*cem_equations(module, images, forced))
    assert_near(with_gradients(detection.logits, scores), expected, tolerance)


@SIZES
@PRECISIONS
@pytest.mark.parametrize(
    ("swap", "donors"), [(0, [0, 1, 2, 3, 4]), (0.4, [3, 4, 2, 3, 4]), (1, [3, 4, 0, 1, 2])]
)
def test_the_cem_loss_and_its_written_out_gradients_follow_the_equations(
    options, mixed_precision, tolerance, swap, donors, monkeypatch
):
    torch.manual_seed(0)
    module = Cem(**options, swap=swap, concept_weight=0.3).build(SHAPE)
    module.embed.bias.data.sign_().mul_(2)  # Off the kink, which rounding could cross.
    images, truth = FEATURES.image[:5].clone().requires_grad_(), torch.eye(5, 3)
    targets = Targets(torch.tensor([0, 1, 2, 3, 1]), truth, torch.rand(4) + 1, torch.rand(3) + 1)
    forced = truth + torch.tensor([np.nan, 0, np.nan])
    monkeypatch.setattr(Targets, "random_interventions", lambda *_: forced)

    def with_gradients(loss):
        return loss, *torch.autograd.grad(loss, [images, *module.parameters()])

    with torch.autocast("cpu", torch.bfloat16, mixed_precision):
        ours = module.loss(Features(image=images), targets)
    logits, scores = cem_equations(module, images, forced, donors)
    plain = targets.class_loss(scores) + 0.3 * targets.concept_loss(logits)
    assert_near(with_gradients(ours), with_gradients(plain), tolerance)


def test_randint_draws_one_mask_a_batch_at_its_rate():
    torch.manual_seed(0)
    forced = Targets(None, torch.ones(4, 2000), None, None).random_interventions(0.25)
    assert (forced.isnan() == forced[0].isnan()).all()
    assert (forced == 1).float().mean() == pytest.approx(0.25, abs=0.03)


def test_imbalance_weights_scale_both_terms():
    task = examples.task(frozenset({"image"}), True)
    assert task.concept_weights.tolist() == [2, 2, 2]  # Each is in a third of the images.
    loss = task.targets(task.train, np.arange(6)).concept_loss(torch.zeros(6, 3))
    assert loss == pytest.approx(2 * np.log(2))


def test_a_concept_that_never_varies_is_held_firmly():
    task = examples.task(frozenset({"image"}), True)
    task.train.concepts[:, :2] = True, False
    assert task.concept_weights.tolist() == [20, 20, 2]


def test_a_kept_epoch_that_is_far_from_the_most_accurate_is_named(monkeypatch):
    def notes(accuracies):
        task = examples.task(frozenset({"image"}), True)
        epochs = ({"val/loss": loss, "val/accuracy": each} for loss, each in enumerate(accuracies))
        monkeypatch.setattr(Training, "_validate", lambda _: next(epochs))
        task.train_module(Cbm().build(task.shape), task.settings.model_copy(update={"epochs": 2}))
        return " ".join(task.notes)

    assert "kept epoch 1 of 2" in notes([0.5, 0.9])
    assert not notes([0.85, 0.9])


def test_a_boolean_cbm_sends_no_class_gradient_to_its_concepts():
    module = Cbm(activation="boolean").build(SHAPE)
    module.classify(module.detect(FEATURES)).sum().backward()
    assert module.units.weight.grad is None or not module.units.weight.grad.any()


def test_a_logit_cbm_intervenes_with_training_percentiles():
    task = examples.task(frozenset({"image"}), True)
    module = Cbm(activation="logit").fit(task)
    detection = module.detect(task.inputs(task.train, np.arange(len(task.train))))
    low, high = np.percentile(detection.logits.detach(), [5, 95], axis=0)
    scores = module.classify(detection, torch.tensor([1.0, 0, 1]).expand(len(task.train), 3))
    expected = module.predictor(torch.tensor([high[0], low[1], high[2]]).float())
    torch.testing.assert_close(scores[0], expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize(("head", "leaks"), [(Cbm(), False), (Hybrid(), True)])
def test_only_free_units_bypass_a_full_intervention(head, leaks):
    module = head.build(SHAPE).eval()
    scores = module.classify(module.detect(FEATURES), torch.ones(6, 3))
    assert (scores.std(0).max() > 1e-4) == leaks


def test_the_linear_probe_is_scikit_learns_logistic_regression(monkeypatch):
    monkeypatch.setattr(probe, "PENALTIES", (10.0,))
    task = examples.task(frozenset({"image"}), False)
    module = BlackBoxHead().fit(task)
    detection = module.detect(task.inputs(task.train, np.arange(len(task.train))))
    reference = LogisticRegression(C=0.1, tol=1e-8).fit(detection.state, task.train.labels)
    probabilities = module.classify(detection).softmax(1).detach()
    np.testing.assert_allclose(probabilities, reference.predict_proba(detection.state), atol=2e-3)

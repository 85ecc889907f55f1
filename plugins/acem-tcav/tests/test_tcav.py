from dataclasses import replace

import numpy as np
import pytest
import torch
from captum.concept import TCAV, Classifier, Concept
from sklearn.linear_model import RidgeClassifier
from torch import nn

from acem_core.api import AcemError, Activations, BlackBox, Dropped, Network, load_recipe
from acem_core.conformance import check_component, examples
from acem_tcav import Tcav
from acem_tcav.cavs import CavFitter
from acem_tcav.layers import as_map, inner_layer
from acem_tcav.scorers import AceScorer


def ridge(inputs, labels):
    inputs = inputs.double().numpy()
    penalty = np.square(inputs - inputs.mean(0)).sum(1).mean()
    return RidgeClassifier(alpha=penalty).fit(inputs, labels).coef_.ravel()


class RidgeForCaptum(Classifier):
    def __init__(self):
        self._classes, self._weights = [], None

    def train_and_eval(self, dataloader, **options):
        inputs, labels = map(torch.cat, zip(*dataloader, strict=True))
        self._classes = sorted(set(labels.tolist()))
        self._weights = torch.tensor(ridge(inputs, labels == self._classes[0])).float()
        return {}

    def weights(self):
        return torch.stack([self._weights, -self._weights])

    def classes(self):
        return self._classes


class SmallNetwork(Network):
    """Non-linear after its second layer, so that gradients there differ from image to image."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.layers = nn.Sequential(
            nn.Conv2d(3, 6, 8, 8),
            nn.Tanh(),
            nn.Conv2d(6, 8, 3),
            nn.Softshrink(0.3),
            nn.Conv2d(8, 3, 6),
        )

    def forward(self, images):
        features = self.layers(20 * (images - 0.06))
        return Activations(features, features.flatten(1), features.flatten(1))


def small_context():
    blackbox = BlackBox(SmallNetwork(), examples.blackbox().head)
    return replace(examples.filter_context(), blackbox=lambda: blackbox)


@pytest.mark.parametrize("method", ["region", "ace"])
def test_it_conforms(method):
    check_component(Tcav(method=method))


def test_its_recipe_finds_it():
    assert isinstance(load_recipe("cub-tcav", ["dataset.path=."]).filters[0], Tcav)


def test_cavs_are_scikit_learns_ridge_classifiers():
    torch.manual_seed(0)
    positives, negatives = torch.randn(7, 50) + 3, torch.randn(4, 12, 50) + 2.5
    for cav, each in zip(CavFitter(negatives)(positives), negatives, strict=True):
        expected = ridge(torch.cat([positives, each]), np.arange(19) < 7)
        np.testing.assert_allclose(cav, expected / np.linalg.norm(expected), atol=1e-4)


def test_scores_are_captums(tmp_path):
    context, clusters = small_context(), examples.clusters()[:2]
    options = Tcav(method="ace", layer="layers.1", counterparts=4, examples=60)
    ours = options.scores(clusters, context)[:, 0]

    class LogProbability(nn.Module):
        def __init__(self):
            super().__init__()
            self.blackbox = context.blackbox()

        def forward(self, images):
            return self.blackbox(images).logits.log_softmax(1)

    def images(pixels):
        return torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255

    sets = [context.patches(cluster.members) for cluster in clusters]
    sets += [context.pixels(rows) for rows in AceScorer(options, context).random_rows]
    concepts = [Concept(id, str(id), [images(pixels)]) for id, pixels in enumerate(sets)]
    layer = "blackbox.encoder.layers.1"
    captum = TCAV(LogProbability(), [layer], classifier=RidgeForCaptum(), save_path=str(tmp_path))
    pairs = [[concept, random] for concept in concepts[:2] for random in concepts[2:]]
    found = captum.interpret(images(context.pixels(context.discovery_rows[0])), pairs, target=0)
    theirs = [float(found[f"{a.id}-{b.id}"][layer]["sign_count"][0]) for a, b in pairs]
    assert ((ours > 0) & (ours < 1)).any()
    np.testing.assert_allclose(ours.ravel(), theirs, atol=1e-6)


@pytest.mark.parametrize("method", ["region", "ace"])
def test_it_keeps_the_squares_that_decide_and_drops_the_ground(method):
    class SeesBrightThings(Network):
        def __init__(self):
            super().__init__()
            self.shrink, self.blind = nn.AvgPool2d(8), nn.Threshold(0.3, 0)
            self.gain = nn.Parameter(torch.tensor(8.0))

        def forward(self, images):
            features = self.blind(self.shrink(images)).flip(1)
            return Activations(features, features.mean((2, 3)), self.gain * features.mean((2, 3)))

    blackbox = BlackBox(SeesBrightThings(), examples.blackbox().head)
    context = replace(examples.filter_context(), blackbox=lambda: blackbox)
    results = Tcav(method=method, layer="shrink").apply(examples.clusters(), context)
    assert [isinstance(result, Dropped) for result in results] == [False, True] * 3
    assert "random concepts" in results[1].reason


def test_the_seed_decides_the_random_sets():
    context = small_context()
    scores = [Tcav().scores(examples.clusters(), replace(context, seed=s)) for s in (0, 0, 1)]
    assert np.array_equal(scores[0], scores[1])
    assert not np.array_equal(scores[0], scores[2])


def test_the_default_layer_is_an_inner_one_and_tokens_become_a_map():
    assert inner_layer(small_context().blackbox(), examples.SIZE) in ("layers.0", "layers.2")
    tokens = torch.arange(5 + 16 * 8).view(1, -1, 1)
    assert as_map(tokens, (224, 112))[0, 0, 1, 0] == 5 + 8


class RunsOn(SmallNetwork):
    """Like a classifier that is read at an early layer, it has later ones that no score uses."""

    def __init__(self):
        super().__init__()
        self.layers.extend(nn.Conv2d(3, 3, 1) for _ in range(9))

    def forward(self, images):
        features = self.layers[:5](images)
        self.layers[5:](features)
        return Activations(features, features.flatten(1), features.flatten(1))


def test_only_a_layer_that_the_scores_depend_on_is_used():
    blackbox = BlackBox(RunsOn(), examples.blackbox().head).requires_grad_(False)
    assert inner_layer(blackbox, examples.SIZE) in ("layers.0", "layers.2")
    with pytest.raises(AcemError, match=r"do not depend on 'layers\.9'"):
        blackbox.gradients(examples.squares(1, 0)[0], torch.tensor([0]), "layers.9")

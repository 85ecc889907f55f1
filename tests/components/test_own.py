"""Components that are given in Python, and the mistakes that their authors make."""

from pathlib import Path

import numpy as np
import pytest
import torch

import acem_core
from acem_core.api import (
    AcemError,
    Activations,
    Clusterer,
    Filter,
    Network,
    Segmenter,
    Space,
    load_recipe,
)
from acem_core.comparison.plan import plan


class Strips(Segmenter):
    name = "strips"
    count: int = 2
    labels: bool = False

    def segment(self, image):
        return (
            np.arange(self.count)[None] if self.labels else np.eye(self.count, dtype=bool)[:, None]
        )


class Forgetful(Filter):
    name = "forgetful"

    def apply(self, clusters, context):
        return clusters[1:]


class Short(Clusterer):
    name = "short"

    def cluster(self, points, seed, count=None):
        return np.zeros(len(points) - 1, int)


class Dividing(Network):
    def forward(self, images):
        return Activations(images * torch.nan, images.mean((2, 3)))


class Undefined(Space):
    name = "undefined"

    def build(self, context):
        return Dividing()


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"segmenter": Strips}, Strips()),
        ({"segmenter": Strips, "segmenter.count": 5}, Strips(count=5)),
        ({"segmenter": Strips(labels=True), "segmenter.count": 5}, Strips(count=5, labels=True)),
    ],
)
def test_a_class_or_an_instance_takes_further_options(recipe, changes, expected):
    loaded = load_recipe(recipe, changes)
    assert loaded.segmenter == expected
    assert loaded.registry.component("segmenter", "strips") is Strips


def test_instances_in_a_comparison_are_named_by_their_options(recipe):
    found = plan([recipe], {"segmenter": [Strips(), Strips(count=3)]}, 1, (), False, ())
    assert [each.name for each in found] == ["segmenter=strips", "segmenter=strips(count=3)"]


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"segmenter": Short()}, "kind is clusterer, not segmenter"),
        ({"segmenter": Strips(labels=True)}, "'strips' must return bool masks"),
        ({"filters": [Forgetful()]}, "'forgetful' must return each cluster"),
        ({"space": Undefined()}, "Dividing gives NaN"),
    ],
)
def test_a_common_mistake_is_named(recipe, changes, said):
    with pytest.raises(AcemError, match=said):
        acem_core.run(recipe, changes)


def test_any_other_failure_points_to_the_conformance_kit(recipe):
    with pytest.raises(IndexError, match=r"uses local:short\. .*check_component"):
        acem_core.run(recipe, {"clusterer": Short()})


def test_a_model_that_mlflow_cannot_serve_says_so(recipe, store, capsys):
    run = acem_core.run(recipe, {"segmenter": Strips(), "filters": [], "tracking.enabled": True})
    assert "MLflow cannot serve this model" in capsys.readouterr().err
    model = acem_core.load(f"runs:/{run.record.run_id}/model", components=[Strips])
    assert model.classifier.backbones.segmenter == Strips()


def test_a_refit_names_the_plugin_that_is_gone(recipe):
    record = acem_core.run(recipe, out="run").record
    record.recipe["filters"], record.versions["acem-sieve"] = [{"use": "sieve"}], "1"
    Path("run/run.json").write_text(record.model_dump_json())
    with pytest.raises(AcemError, match="not installed now: acem-sieve"):
        acem_core.refit("run", [0])

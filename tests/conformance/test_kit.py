"""Every built-in passes the kit, and every check has a broken component that fails it."""

from dataclasses import replace
from itertools import count

import numpy as np
import pytest
import torch
from pydantic import Field, SecretStr

from acem_core.api import Activations, Detection, Encoder, Filter, Network
from acem_core.components.registry import installed
from acem_core.conformance import ConformanceError, check_component, checks_for
from acem_plugins.clusterers.kmeans import KMeans
from acem_plugins.datasets.digits_add import DigitsAdd
from acem_plugins.heads.cbm import Cbm
from acem_plugins.heads.cbm_module import CbmModule
from acem_plugins.segmenters.grid import Grid
from tests.toys import working_options

CALLS = count()


@pytest.mark.parametrize("entry", installed().components, ids=lambda e: f"{e.value.kind}-{e.name}")
def test_built_ins_conform(entry, request, tmp_path):
    check_component(entry.value(**working_options(entry.value.kind, entry.name, request, tmp_path)))


def altered(base, method, change, **options):
    """A component whose `method` passes its result and arguments through `change`."""

    def replacement(self, *arguments):
        return change(getattr(base, method)(self, *arguments), *arguments)

    return type("Broken", (base,), {method: replacement, "__module__": __name__})(**options)


def dataset(change):
    return altered(DigitsAdd, "load", change, train_pairs=99, val_pairs=9, test_pairs=9)


def encoder(forward=lambda net, x: net.conv(x), speed_up=lambda net: None, frozen=False):
    class Net(Network):
        def __init__(self):
            super().__init__()
            self.conv, self.unsaved = torch.nn.Conv2d(3, 2, 1), torch.rand(())

        def forward(self, images):
            return Activations(features := forward(self, images), features.flatten(1))

        def speed_up(self, size):
            speed_up(self)

    class Broken(Encoder):
        def build(self, context):
            return Net()

    return Broken(frozen=frozen)


def filtering(function):
    class Broken(Filter):
        def apply(self, clusters, context):
            return function(clusters)

    return Broken()


def head(**members):
    module = type("Module", (CbmModule,), members)

    class Broken(Cbm):
        def build(self, shape):
            return module(shape, self)

        def fit(self, task):
            return task.train_module(self.build(task.shape))

    return Broken()


def shifted(offset):
    return head(classify=lambda m, d, i=None: CbmModule.classify(m, d, i) + offset(m, d))


class Undescribed(Grid):
    """Its option has no description."""

    size: int = 1


class Secretive(Grid):
    token: SecretStr = Field(SecretStr("hidden"), description="Dumps as stars.")


BROKEN = {
    "is_documented": Undescribed(),
    "options_survive_json": Secretive(),
    "labels_fit_images": dataset(lambda d: replace(d, classes=d.classes[:3])),
    "annotations_fit_images": dataset(lambda d: replace(d, concept_names=("one",))),
    "splits_share_no_image": dataset(lambda d: replace(d, test=d.val)),
    "loads_the_same_twice": dataset(
        lambda d: replace(d, val=d.val.take(np.roll(range(9), next(CALLS))))
    ),
    "gives_masks": altered(Grid, "segment", lambda masks, image: masks.astype(int)),
    "keeps_one_grid": altered(Grid, "segment", lambda m, image: m if image.any() else m[:0, :1]),
    "segments_the_same_twice": altered(Grid, "segment", lambda m, _: np.roll(m, next(CALLS), 0)),
    "leaves_the_image_alone": altered(Grid, "segment", lambda m, image: image.fill(0) or m),
    "gives_a_map_and_a_vector": encoder(lambda net, x: x[:, 0]),
    "treats_images_separately": encoder(lambda net, x: x + x.mean(0)),
    "restores_from_its_state": encoder(lambda net, x: x * net.unsaved),
    "frozen_weights_repeat": encoder(frozen=True),
    "speeds_up_faithfully": encoder(speed_up=lambda net: net.conv.weight.mul_(2)),
    "can_be_trained": encoder(lambda net, x: net.conv(x).detach()),
    "numbers_every_point": altered(KMeans, "cluster", lambda numbers, *_: numbers[1:]),
    "keeps_distant_groups_apart": altered(KMeans, "cluster", lambda numbers, *_: numbers * 0),
    "takes_few_or_equal_points": altered(
        KMeans, "cluster", lambda n, *_: n if len(n) > 2 else n[:0]
    ),
    "clusters_the_same_twice": altered(KMeans, "cluster", lambda n, *_: n + next(CALLS)),
    "answers_for_every_cluster": filtering(lambda clusters: clusters[::-1]),
    "gives_reasons": filtering(lambda clusters: [each.drop("") for each in clusters]),
    "filters_the_same_twice": filtering(lambda cs: [c.drop(str(next(CALLS))) for c in cs]),
    "learns_an_easy_task": head(loss=lambda m, f, t: -CbmModule.loss(m, f, t)),
    "keeps_to_its_shape": head(represent=lambda m, detection: detection.logits),
    "judges_images_separately": shifted(lambda m, detection: detection.logits.mean(0)),
    "rebuilds_from_its_state": shifted(lambda m, _: vars(m).setdefault("unsaved", torch.rand(3))),
    "fits_the_same_twice": shifted(lambda m, _: next(CALLS)),
    "obeys_interventions": head(
        classify=lambda m, d, i=None: CbmModule.classify(m, Detection(d.logits, d.state))
    ),
    "contributions_add_up": shifted(lambda m, detection: detection.logits),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_component_fails_its_check(name):
    (check,) = (check for check in checks_for(BROKEN[name]) if check.__name__ == name)
    with pytest.raises(ConformanceError):
        check(BROKEN[name])


def test_a_heavy_import_fails_and_all_failures_are_listed(tmp_path, monkeypatch):
    source = "import torch\nfrom acem_plugins.segmenters.grid import Grid\nclass Heavy(Grid): ..."
    (tmp_path / "heavy_plugin.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ConformanceError, match=r"(?s)is_documented.*imports_lightly"):
        check_component(__import__("heavy_plugin").Heavy())


def test_no_check_lacks_a_broken_component():
    names = {
        check.__name__ for entry in installed().components for check in checks_for(entry.value)
    }
    assert names == {*BROKEN, "imports_lightly"}

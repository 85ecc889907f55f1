import os
from types import SimpleNamespace

import numpy as np
import pytest

import acem_core
from acem_core import AcemError
from acem_core.api import Segmenter, hookimpl
from acem_core.components.registry import Registry
from tests.toys import acem


class Halves(Segmenter):
    name = "halves"

    def segment(self, image):
        return np.eye(4, dtype=bool).reshape(4, 2, 2)


class OtherHalves(Halves):
    pass


def plugin(api=1, **hooks):
    return SimpleNamespace(ACEM_API=api, **{name: hookimpl(f) for name, f in hooks.items()})


def test_a_clash_fails_only_when_the_name_is_used():
    registry = Registry()
    registry.add_plugin("one", plugin(acem_segmenters=lambda: [Halves]))
    registry.add_plugin("two", plugin(acem_segmenters=lambda: [OtherHalves]))
    with pytest.raises(AcemError, match="Write 'one:halves' or 'two:halves'"):
        registry.component("segmenter", "halves")
    assert registry.component("segmenter", "two:halves") is OtherHalves
    assert registry.reference(Halves) == "one:halves"


@pytest.mark.parametrize(
    ("hooks", "problem"),
    [
        ({"acem_heads": lambda: 1 / 0}, "acem_heads: ZeroDivisionError"),
        ({"acem_heads": lambda: [Halves]}, "not a subclass of Head"),
        ({"acem_clusterer": lambda: []}, "Did you mean 'acem_clusterers'"),
    ],
)
def test_a_bad_hook_costs_the_others_nothing(hooks, problem):
    registry = Registry()
    registry.add_plugin("one", plugin(acem_segmenters=lambda: [Halves], **hooks))
    assert registry.component("segmenter", "halves") is Halves
    assert problem in registry.problems[0]


def test_another_api_version_is_refused():
    with pytest.raises(AcemError, match="ACEM_API = 2, but this ACEM has plugin API 1"):
        Registry().add_plugin("one", plugin(api=2))


def test_a_forgotten_declaration_is_named():
    registry = Registry()
    with pytest.raises(AcemError, match="must say `ACEM_API = 1`"):
        registry.add_plugin("one", SimpleNamespace())
    registry.add_plugin("two", SimpleNamespace(ACEM_API=1, acem_segmenters=lambda: [Halves]))
    assert registry.problems == ["two: acem_segmenters: put `@hookimpl` above it."]


def test_a_plugin_that_cannot_be_imported_is_reported_and_stops_nothing(tmp_path):
    info = tmp_path / "broken-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: broken\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[acem]\nbroken = broken_plugin\n")
    (tmp_path / "broken_plugin.py").write_text("import no_such_library")
    env = {"PYTHONPATH": os.fspath(tmp_path)}
    listing = acem("plugins", env=env)
    assert "broken (broken_plugin): ModuleNotFoundError" in listing.stdout
    assert "slic" in listing.stdout
    assert acem("validate", "quickstart", env=env).returncode == 0


def test_a_component_works_without_a_package(recipe, toy_folder):
    run = acem_core.run(recipe, {"segmenter": Halves()}, out="run")
    assert run.metrics["concepts/area"] >= 0.25
    with pytest.raises(AcemError, match="components="):
        acem_core.load("run/model")
    model = acem_core.load("run/model", components=[Halves])
    image = toy_folder / "rose/000.png"
    assert model.predict(image) == run.model.predict(image)

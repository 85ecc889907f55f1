import hashlib
import shutil
from pathlib import Path

import pytest
from safetensors.torch import load_file, save_file

import acem_core
from acem_core import AcemError
from acem_core.runs.record import Run
from acem_plugins.heads.cem import Cem
from tests import toys


def contents(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return {path: hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


@pytest.mark.parametrize("head", ["grounded", "cem", "cbm"])
def test_ids_and_names_survive_and_the_parent_is_untouched(recipe, toy_folder, head):
    parent = acem_core.run(recipe, {"head.use": head}, out="parent")
    first, second, *_ = parent.model.concepts.ids
    parent.model.concepts.rename(first, "Rejected")
    parent.model.concepts.rename(second, "Kept")
    before = contents(parent.folder)

    child = acem_core.refit("parent", ["rejected"], "child")

    assert contents(parent.folder) == before
    assert first not in child.model.concepts.ids
    assert child.model.concepts.given == {second: "Kept"}
    assert second in child.model.concepts.exemplars
    assert child.record.refit.dropped == [first]
    files = [path for path, _ in child.record.test_files]
    labels = [child.model.classes.index(p.label) for p in child.model.predict(files)]
    assert labels == child.test["predicted"].tolist()


def test_a_refit_can_be_refitted_and_never_reuses_an_id(recipe):
    parent = acem_core.run(recipe, {"head.use": "cem"}, out="a")
    assert parent.model.concepts.ids == (0, 1, 2)
    acem_core.refit("a", [2], "b")
    last = acem_core.refit("b", [0], "c")
    assert last.model.concepts.ids == (1,)
    assert last.record.refit.dropped == [2, 0]
    with pytest.raises(AcemError, match="keep at least one"):
        acem_core.refit("c", [1], "d")


def test_it_is_linked_to_its_parent_in_mlflow(recipe, store, cli):
    parent = acem_core.run(recipe, {"tracking.enabled": True}, out="a")
    assert cli("refit", "a", "--drop", "0", "--out", "b").returncode == 0
    (child,) = store.search_runs(["1"], "tags.acem.dropped = '0'")
    assert child.data.tags["mlflow.parentRunId"] == parent.record.run_id
    assert child.info.status == "FINISHED"


def test_ids_can_be_listed_with_commas(toy_run, cli):
    assert cli("refit", toy_run.folder, "--drop", "0, 2", "--out", "b").returncode == 0
    assert Run(Path("b")).record.refit.dropped == [0, 2]


def test_changed_data_is_refused(toy_folder, tmp_path):
    photos = shutil.copytree(toy_folder, tmp_path / "photos")
    acem_core.run(toys.toy_recipe(photos), out="a")
    (photos / "rose/000.png").unlink()
    with pytest.raises(AcemError, match=r"have changed.*120 images, and there are now 119"):
        acem_core.refit("a", [0], "b")


def test_data_that_has_moved_gives_the_same_refit(toy_folder, tmp_path, cli):
    photos = shutil.copytree(toy_folder, tmp_path / "photos")
    acem_core.run(toys.toy_recipe(photos), out="a")
    expected = acem_core.refit("a", [0], "b").test["probabilities"]
    moved = photos.rename(tmp_path / "moved")
    with pytest.raises(AcemError, match="If the data has moved"):
        acem_core.refit("a", [0], "c")
    with pytest.raises(AcemError, match="only dataset options"):
        acem_core.refit("a", [0], "c", ["head.use=cem"])
    assert cli("refit", "a", "--drop", "0", f"dataset.path={moved}", "--out", "c").returncode == 0
    assert Run(Path("c")).test["probabilities"] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("head", ["grounded", "cem"])
def test_it_does_not_depend_on_what_becomes_of_a_weights_file(recipe, tmp_path, monkeypatch, head):
    own = toys.write_weights(tmp_path / "own.safetensors")
    parent = acem_core.run(recipe, toys.frozen(own) | {"head.use": head}, out="parent")
    expected = acem_core.refit("parent", [0], "expected")
    assert (expected.test["blackbox"] == parent.test["blackbox"]).all()
    save_file({name: tensor * 0.5 for name, tensor in load_file(own).items()}, own)
    for change in ("overwritten", "deleted"):
        monkeypatch.setenv("ACEM_CACHE_DIR", f"cache-{change}")
        child = acem_core.refit("parent", [0], change)
        for name in ("blackbox", "probabilities"):
            assert child.test[name] == pytest.approx(expected.test[name], abs=1e-4)
        own.unlink(missing_ok=True)


def test_it_takes_options_as_the_plugin_upgrades_them(recipe, monkeypatch):
    def upgrade(version, options, state):
        return options | {"randint": options["randint"] * 2}, state

    acem_core.run(recipe, {"head.use": "cem", "head.randint": 0.2}, out="a")
    monkeypatch.setattr(Cem, "state_version", Cem.state_version + 1)
    monkeypatch.setattr(Cem, "upgrade", upgrade)
    assert acem_core.refit("a", [0], "b").record.recipe["head"]["randint"] == 0.4

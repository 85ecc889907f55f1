import csv
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import acem_core
from acem_core import AcemError
from acem_core.storage.keys import digest
from acem_plugins.heads.cem import Cem
from acem_plugins.networks import from_timm
from tests.toys import acem, frozen

FIXTURES = Path(__file__).with_name("fixtures")


@pytest.fixture
def model(toy_run, tmp_path):
    return shutil.copytree(toy_run.folder / "model", tmp_path / "moved model")


def rewrite(folder, change):
    """Edit `model.json` as another release would have written it."""
    content = json.loads((folder / "model.json").read_text())
    del content["checksum"]
    change(content)
    (folder / "model.json").write_text(json.dumps(content | {"checksum": digest(content)}))


@pytest.mark.parametrize(
    "folder", sorted(FIXTURES.glob("*/*")), ids=lambda path: str(path.relative_to(FIXTURES))
)
def test_what_released_versions_saved_still_opens(folder, cli):
    """Never regenerate these: add a folder for each new format."""
    from acem_core.runs.record import Run

    run, expected = Run(folder), json.loads((folder / "expected.json").read_text())
    assert cli("report", shutil.copytree(folder, "copy")).returncode == 0
    assert "first concept" in Path("copy/report.html").read_text("utf-8")
    assert run.model.concepts.given == {expected["named"]: "first concept"}
    assert set(run.model.concepts.exemplars) == set(run.record.concept_ids)
    images = [run.test_image(row) for row in range(len(expected["predictions"]))]
    for prediction, old in zip(run.model.predict(images), expected["predictions"], strict=True):
        assert prediction.label == old["label"]
        for concept, before in zip(prediction.concepts, old["concepts"], strict=True):
            assert concept.probability == pytest.approx(before["probability"], abs=0.01)
            assert concept.contribution == pytest.approx(before["contribution"], abs=0.05)


def test_predict_reproduces_the_runs_test_accuracy_from_the_files(toy_run, model, cli, empty_cache):
    files = [path for path, _ in toy_run.record.test_files]
    lines = [
        json.loads(line) for line in cli("predict", model, *files, "--json").stdout.splitlines()
    ]
    correct = [line["label"] == Path(line["path"]).parent.name for line in lines]
    assert np.mean(correct) == toy_run.metrics["test/accuracy"] > 0.9
    values = [[concept["probability"] for concept in line["concepts"]] for line in lines]
    np.testing.assert_allclose(values, toy_run.test["probabilities"], atol=1e-3)
    assert not empty_cache.exists()


def test_files_folders_pil_images_and_arrays_agree(toy_run, toy_folder):
    path = toy_folder / "leaf/000.png"
    array = np.asarray(Image.open(path))
    sources = [
        path,
        str(path),
        Image.open(path),
        array,
        array / 255,
        array[None],
        path.read_bytes(),
    ]
    scores = [prediction.score for prediction in toy_run.model.predict(sources)]
    whole_folder = toy_run.model.predict(toy_folder / "leaf")
    assert len(whole_folder) == 40
    assert scores == pytest.approx([whole_folder[0].score] * 7, abs=1e-3)


def test_an_unreadable_file_is_reported_and_the_rest_predicted(model, toy_folder, cli):
    Path("broken.jpg").write_text("no image")
    result = cli("predict", model, "broken.jpg", toy_folder / "rose/001.png", "missing.png")
    assert result.returncode == 2
    assert result.stdout.split("\t")[1] == "rose"
    assert "broken.jpg: not a JPEG" in result.stderr
    assert "missing.png: No such file" in result.stderr


def test_setting_another_classs_concepts_gives_that_class(model, toy_folder, cli):
    loaded = acem_core.load(model)
    (leaf,) = loaded.predict(toy_folder / "leaf/000.png")
    loaded.concepts.rename(leaf.concepts[0].id, "a = Näme")
    settings = [f"--set={c.id}={round(c.probability)}" for c in leaf.concepts[1:]]
    settings.append(f"--set=A = näme={round(leaf.concepts[0].probability)}")
    line = json.loads(
        cli("predict", model, toy_folder / "rose/001.png", *settings, "--json").stdout
    )
    assert (line["label"], line["concepts"][0]["name"]) == ("leaf", "a = Näme")
    for bad in ("99=1", "0=2", "0", "a = Nam=1"):
        assert cli("predict", model, toy_folder, "--set", bad).returncode == 2


def test_names_from_two_programs_are_both_kept_and_must_differ(model):
    first, second = acem_core.load(model), acem_core.load(model)
    first.concepts.rename(0, "one")
    second.concepts.rename(1, "two")
    assert acem_core.load(model).concepts.names[:2] == ["one", "two"]
    for bad in ("TWO", "2", "concept 2"):
        with pytest.raises(AcemError):
            first.concepts.rename(0, bad)
    first.concepts.rename(0, "\u200b \ufeff")
    assert acem_core.load(model).concepts.given == {1: "two"}


def test_no_text_in_a_csv_becomes_a_formula(model, toy_folder, cli):
    rewrite(model, lambda content: content.update(classes=["=1+1", "@SUM(A1)", "-rose"]))
    acem_core.load(model).concepts.rename(0, '+HYPERLINK("x")')
    shutil.copy(toy_folder / "rose/001.png", "=cmd.png")
    header, row = csv.reader(io.StringIO(cli("predict", model, "=cmd.png", "--csv").stdout))
    assert row[:2] == ["'=cmd.png", "'-rose"]
    assert header[4] == '\'+HYPERLINK("x") probability'
    assert float(row[2]) > 0.5


@pytest.mark.parametrize("name", ["model.json", "weights.safetensors", "names.json"])
@pytest.mark.parametrize(
    "damage", [lambda b: b[: len(b) // 2], lambda b: b.replace(b"3", b"4") + b"x" * (len(b) < 9)]
)
def test_a_damaged_model_is_refused(model, name, damage):
    (model / name).write_bytes(damage((model / name).read_bytes()))
    with pytest.raises(AcemError, match=name):
        acem_core.load(model)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda c: c.update(format=99), "format 99.*Upgrade ACEM"),
        (
            lambda c: c["parts"]["head"].update(use="acem-fancy:head"),
            "Install the package 'acem-fancy'",
        ),
        (
            lambda c: c["parts"]["head"].update(state_version=99),
            "cannot read what it saved at version 99",
        ),
    ],
)
def test_a_model_from_elsewhere_says_what_it_needs(model, change, message):
    rewrite(model, change)
    with pytest.raises(AcemError, match=message):
        acem_core.load(model)


def test_a_component_upgrades_what_its_older_version_saved(recipe, toy_folder, monkeypatch):
    run = acem_core.run(recipe, {"head.use": "cem"})
    (before,) = run.model.predict(toy_folder / "rose/001.png")

    def upgrade(version, options, state):
        return options, state | {"predictor.0.bias": state["predictor.0.bias"] + 1}

    monkeypatch.setattr(Cem, "state_version", Cem.state_version + 1)
    monkeypatch.setattr(Cem, "upgrade", upgrade)
    (after,) = acem_core.load(run.folder).predict(toy_folder / "rose/001.png")
    assert after.score == pytest.approx(before.score + 1)


def test_a_users_weights_file_travels_inside_the_model(recipe, weights, toy_folder, tmp_path):
    own = Path(shutil.copy(weights, tmp_path))
    run = acem_core.run(recipe, frozen(own) | {"head.use": "cem"})
    own.unlink()
    stored = (run.folder / "model/weights.safetensors").stat().st_size
    assert 1 < stored / weights.stat().st_size < 1.5  # Once, although it has two roles.
    assert acem_core.load(run.folder).predict(toy_folder / "rose/001.png")[0].label


def test_a_pretrained_network_is_stored_by_name_and_exported_whole(
    recipe, toy_folder, cli, tmp_path, monkeypatch
):
    network = {"use": "timm", "model": "resnet18.a1_in1k", "layer": "layer2"}
    run = acem_core.run(recipe, {"space": network, "encoder": network}, out="run")
    assert (run.folder / "model/weights.safetensors").stat().st_size < 1e6
    image = toy_folder / "rose/001.png"
    assert cli("export", "run/model", "copy").returncode == 0
    nowhere = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "no"), "ACEM_CACHE_DIR": "no"}
    offline = json.loads(acem("predict", "copy", image, "--json", env=nowhere).stdout)
    assert offline["score"] == pytest.approx(run.model.predict(image)[0].score, abs=1e-4)

    def fetched_times(factor):
        def changed(*arguments):
            model = fetch(*arguments)
            model.conv1.weight.data *= factor
            return model

        monkeypatch.setattr(from_timm, "_pretrained", changed)
        return cli("predict", "run/model", image)

    fetch = from_timm._pretrained
    assert fetched_times(1 + 2e-7).returncode == 0  # As another processor might round them.
    result = fetched_times(1.001)
    assert (result.returncode, result.stdout) == (2, "")
    assert "differ from those that the model was trained with" in result.stderr

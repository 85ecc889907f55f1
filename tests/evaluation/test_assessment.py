import json
import shutil
from pathlib import Path

import pytest

import acem_core
from acem_core.errors import AcemError
from tests.toys import CLASSES, write_toys


def test_figures_on_a_folder_with_known_mistakes(toy_run, tmp_path, cli):
    root = write_toys(tmp_path / "new", 10, seed=5)
    for index in (0, 1):
        shutil.move(root / f"leaf/00{index}.png", root / f"rose/leaf{index}.png")
    (root / "berry").rename(root / "Berry")
    (root / "leaf/broken.jpg").write_text("no image")
    result = cli("evaluate", toy_run.folder / "model", root, "--json")
    found = json.loads(result.stdout)
    assert (found["images"], found["accuracy"]) == (30, 28 / 30)
    assert found["interval"] == pytest.approx([0.7868, 0.9815], abs=1e-4)
    by_class = [(each["precision"], each["recall"]) for each in found["classes"]]
    assert by_class == [(1, 1), (0.8, 1), (1, 10 / 12)]
    assert (found["shifts"], found["learnt_from"]) == ([], 0)
    assert "broken.jpg" in result.stderr
    assert acem_core.assess(toy_run.folder / "model", root).accuracy == 28 / 30
    assert "93.3% on 30 images" in cli("evaluate", toy_run.folder, root).stdout


def test_concepts_that_became_rare_are_named(toy_run, tmp_path):
    root = write_toys(tmp_path / "new", 40, {"berry": CLASSES["berry"]}, seed=5)
    shifts = acem_core.assess(toy_run.model, root).shifts
    assert shifts[0].before > 0.3
    assert shifts[0].now == 0


def test_an_unknown_class_is_refused(toy_run, tmp_path, cli):
    result = cli("evaluate", toy_run.folder, write_toys(tmp_path / "new", 1, {"roses": ("red",)}))
    assert result.returncode == 2
    assert "Did you mean 'rose'?" in result.stderr


def test_images_that_the_model_learnt_from_are_counted_and_scored_apart(
    toy_run, toy_folder, tmp_path, cli
):
    root = shutil.copytree(toy_folder, tmp_path / "again")
    held_out = [Path(path).relative_to(toy_folder) for path, _ in toy_run.record.test_files]
    leaf = next(path for path in held_out if path.parent.name == "leaf")
    shutil.move(root / leaf, root / "rose/mislabelled.png")
    assert cli("export", toy_run.folder, "copy").returncode == 0
    found = acem_core.assess("copy", root)
    assert found.learnt_from == found.images - len(held_out)
    assert found.unseen_accuracy == pytest.approx(1 - 1 / len(held_out))
    assert f"On the other {len(held_out)} it gets" in cli("evaluate", "copy", root).stdout


def test_a_table_is_scored_whole_or_by_its_test_split(toy_run, tmp_path, cli):
    root = write_toys(tmp_path / "new", 4, seed=5)
    rows = [[path.relative_to(root), path.parent.name.upper()] for path in root.glob("*/*.png")]
    rows[0][1] = next(name for _, name in rows if name != rows[0][1])
    lines = [f"{path};{name};{'Test' if i < 4 else 'Train'}" for i, (path, name) in enumerate(rows)]
    table = root / "labels.csv"
    table.write_text("\n".join(["New photos", "File;Species;Fold", *lines]))
    result = cli("evaluate", toy_run.folder, table, "dataset.label_column=species", "--json")
    found = json.loads(result.stdout)
    assert (found["images"], found["accuracy"]) == (12, 11 / 12)
    options = {"dataset.label_column": "species", "dataset.split_column": "fold"}
    found = acem_core.assess(toy_run.model, table, options)
    assert (found.images, found.accuracy) == (4, 3 / 4)
    assert found.notes == ["Only the test split was used."]


def test_only_dataset_options_are_accepted(toy_run, toy_folder):
    with pytest.raises(AcemError, match=r"images\.size: only dataset options"):
        acem_core.assess(toy_run.model, toy_folder, ["images.size=64"])


def test_a_misspelt_option_is_not_blamed_on_a_recipe(toy_run, toy_folder):
    with pytest.raises(AcemError, match=r"^dataset.*Did you mean 'seed'"):
        acem_core.assess(toy_run.model, toy_folder, ["dataset.sead=1"])

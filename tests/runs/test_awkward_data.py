import io
import json
import shutil
import struct
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image

import acem_core
from acem_core import AcemError
from tests.toys import CLASSES, acem, toy_recipe, write_toys

TWO = {name: CLASSES[name] for name in ("berry", "leaf")}


@pytest.mark.parametrize("head", ["grounded", "cem"])
@pytest.mark.parametrize(
    ("classes", "counts"),
    [(TWO, 30), (TWO, [500, 5]), (CLASSES, [40, 40, 5])],
    ids=["two", "100:1", "five"],
)
def test_awkward_class_sizes_give_a_sound_model(tmp_path, classes, counts, head):
    root = write_toys(tmp_path / "data", counts, classes)
    run = acem_core.run(toy_recipe(root), {"head.use": head, "concepts.count": "auto"})
    fresh = acem_core.assess(run.model, write_toys(tmp_path / "fresh", 20, classes, seed=9))
    assert min(each.recall for each in fresh.classes) >= 0.8


def test_a_class_absent_from_test_is_noted_and_one_absent_from_training_refused(tmp_path):
    write_toys(tmp_path / "data/train", 20)
    write_toys(tmp_path / "data/test", 5, TWO, seed=1)
    run = acem_core.run(toy_recipe(tmp_path / "data"))
    assert run.metrics["test/balanced_accuracy"] == 1
    assert "No test image has the class 'rose'" in run.record.notes[0]
    shutil.rmtree(tmp_path / "data/train/leaf")
    with pytest.raises(AcemError, match="No training image has the class 'leaf'"):
        acem_core.run(toy_recipe(tmp_path / "data"))


def write_blanks(folder, count):
    folder.mkdir(parents=True, exist_ok=True)
    for shade in range(count):
        Image.new("RGB", (32, 32), (shade % 4, shade // 4, 0)).save(folder / f"blank{shade}.png")


@pytest.mark.parametrize("head", ["grounded", "cem"])
def test_a_class_of_blank_images_yields_no_concept_but_is_still_recognised(tmp_path, head):
    root = write_toys(tmp_path / "data", 30, TWO)
    write_blanks(root / "nothing", 30)
    run = acem_core.run(toy_recipe(root), {"head.use": head})
    assert run.metrics["test/accuracy"] == 1
    assert any("no concept of their own (1): 'nothing'" in note for note in run.record.notes)


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda root: write_toys(root, 9, {"only": ("red",)}), "two or more classes"),
        (lambda root: write_toys(root, 1), "too few different images"),
        (lambda root: [write_blanks(root / name, 9) for name in "ab"], "no segment"),
        (lambda root: write_blanks(root, 9), "no folder of images"),
    ],
)
def test_hopeless_data_names_the_cause(tmp_path, write, message):
    write(tmp_path / "data")
    with pytest.raises(AcemError, match=message):
        acem_core.run(toy_recipe(tmp_path / "data"))


def test_damaged_images_are_all_listed_before_training_or_skipped(
    toy_folder, tmp_path, empty_cache
):
    root = shutil.copytree(toy_folder, tmp_path / "data")
    (root / "rose/empty.jpg").touch()
    (root / "leaf/cut.png").write_bytes((root / "leaf/000.png").read_bytes()[:300])
    (root / "leaf/dangling.png").symlink_to("gone.png")
    with pytest.raises(AcemError, match=r"(?s)cut.png.*dangling.png.*empty.jpg.*skip_damaged"):
        acem_core.run(toy_recipe(root))
    assert not list(empty_cache.glob("*/features-*"))
    run = acem_core.run(toy_recipe(root), ["images.skip_damaged=true"])
    assert sum(run.metrics[f"data/{split}"] for split in ("train", "val", "test")) == 120


def capped(*arguments):
    """The command, with 1.5 GB of memory to write in."""
    import resource

    limit = int(1.5e9)
    return acem(
        *arguments,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (limit, limit)),
        env={"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
    )


ALIASES = "a0: &a0 [x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12)
)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a memory limit")
@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ALIASES, "more than 100,000 values"),
        ("seed: " + "[" * 400_000, "nested more than 32"),
        ("seed: &a [*a]", "nested more than 32"),
        ("# comment\n" * 200_000, "at most 1,000,000 bytes"),
    ],
    ids=["aliases", "nesting", "circle", "size"],
)
def test_an_oversized_recipe_is_refused_under_a_memory_cap(text, message):
    Path("r.yaml").write_text(text)
    result = capped("validate", "r.yaml")
    assert result.returncode == 2
    assert message in result.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="needs a memory limit")
def test_an_oversized_image_is_refused_under_a_memory_cap(toy_run):
    content = io.BytesIO()
    Image.new("RGB", (1, 1)).save(content, "PNG")
    png = bytearray(content.getvalue())
    png[16:24] = struct.pack(">II", 22_000, 22_000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    Path("huge.png").write_bytes(png)
    result = capped("predict", toy_run.folder, "huge.png")
    assert result.returncode == 2
    assert "over the limit of 300,000,000 pixels" in result.stderr


def test_a_locale_without_utf8_changes_nothing(tmp_path):
    classes = dict(zip(("ягода", "feuillé", "薔薇"), CLASSES.values(), strict=True))
    root = write_toys(tmp_path / "données", 15, classes)
    Path("r.yaml").write_text(yaml.safe_dump(toy_recipe(root), allow_unicode=True), "utf-8")
    ascii_only = {
        "LC_ALL": "C",
        "PYTHONUTF8": "0",
        "PYTHONCOERCECLOCALE": "0",
        "ACEM_CACHE_DIR": "c",
    }
    assert acem("run", "r.yaml", "--out", "run", env=ascii_only).stderr.count("Error") == 0
    acem_core.load("run").concepts.rename(0, "красный")
    line = json.loads(
        acem(
            "predict", "run", root / "薔薇/000.png", "--set", "красный=1", "--json", env=ascii_only
        ).stdout
    )
    assert line["path"] == str(root / "薔薇/000.png")
    usual = acem_core.run("r.yaml")
    assert acem_core.load("run").classes == usual.model.classes
    np.testing.assert_allclose(
        type(usual)(Path("run")).test["probabilities"], usual.test["probabilities"], atol=1e-4
    )

"""Small things in real photos, with a real pretrained network."""

import runpy
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from sklearn.datasets import load_sample_images

import acem_core
from tests.toys import real_data

QUICK = ["tracking.enabled=false", "evaluation.sample=0"]


def write_defects(root, per_class):
    """Crops of two photos at 640x480. In `faulty`, a painted cross covers 0.5% of each."""
    generator, photos, centres = np.random.default_rng(0), load_sample_images().images, {}
    for index in range(2 * per_class):
        top, left = generator.integers([127, 240])
        crop = photos[index // 2 % 2][top : top + 300, left : left + 400]
        image = Image.fromarray(crop).resize((640, 480))
        path = root / ("faulty" if index % 2 else "sound") / f"{index}.jpg"
        if index % 2:
            x, y = centres[path] = generator.integers([40, 40], [600, 440])
            for slant in (-21, 21):  # A cross of 1,500 pixels.
                ImageDraw.Draw(image).line((x - 24, y - slant, x + 24, y + slant), "blue", 13)
        path.parent.mkdir(parents=True, exist_ok=True)
        image.save(path, quality=90)
    return centres


def test_a_defect_of_half_a_percent_is_found_as_a_concept(tmp_path):
    centres = write_defects(tmp_path / "parts", 30)
    run = acem_core.run("photos", ["dataset.path=parts", "images.size=280", *QUICK])
    assert run.metrics["test/accuracy"] >= 0.9
    hits = []
    for path in (Path(file) for file, _ in run.record.test_files if "faulty" in file):
        explanation = run.model.explain(path)
        deciding = max(explanation.prediction.concepts, key=lambda concept: concept.contribution)
        mask = explanation.region(deciding.id).mask
        assert mask.shape == (480, 640)
        hits.append(np.hypot(*(np.argwhere(mask).mean(0)[::-1] - centres[path])) < 40)
    assert np.mean(hits) >= 0.8


def link_flowers(root, per_class):
    for name in ("daisy", "roses", "tulips"):
        (root / name).mkdir(parents=True)
        for file in sorted(real_data(f"flowers/{name}").iterdir())[:per_class]:
            (root / name / file.name).symlink_to(file)


def test_the_shortcut_tutorial(tmp_path):
    link_flowers(tmp_path / "flowers", 120)
    tutorial = runpy.run_path(str(Path(__file__).parents[2] / "docs/shortcut.py"))
    runs = tutorial["main"](tmp_path / "flowers", tmp_path / "out", [*QUICK, "dataset.test=0.4"])
    clean, fooled = (runs[name].metrics["blackbox/accuracy"] for name in ("clean", "shortcut"))
    assert clean - fooled >= 0.1
    before, during, after = (run.metrics["test/accuracy"] for run in runs.values())
    assert after > fooled
    assert after > during >= fooled - 0.1
    assert after - during >= 0.8 * (before - during)


def test_rejecting_one_part_of_a_flower_leaves_its_other_parts(tmp_path):
    link_flowers(tmp_path / "flowers", 30)
    parent = acem_core.run("photos", ["dataset.path=flowers", *QUICK], out="parent")
    concepts = parent.model.concepts
    roses = parent.model.module.weights()[1].nonzero()[:, 0].tolist()
    dropped = max(roses, key=lambda position: concepts.seen_in[position])
    child = acem_core.refit("parent", [concepts.ids[dropped]], "child")
    seen = dict(zip(child.model.concepts.ids, child.model.concepts.seen_in, strict=True))
    assert all(seen[concepts.ids[p]] == concepts.seen_in[p] for p in roses if p != dropped)
    assert "was not erased, because these concepts show the same thing" in child.record.notes[0]
    advised = set(map(int, child.record.notes[0].rstrip(".").split()[-1].split(",")))
    assert {concepts.ids[dropped]} < advised <= {concepts.ids[position] for position in roses}
    assert not any("No class uses" in note for note in child.record.notes)

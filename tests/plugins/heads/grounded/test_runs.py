"""The head with parts, on real pixels and through a whole run."""

import numpy as np
import pytest
from PIL import Image

import acem_core
from tests import toys


def on_a_grid(folder, weights):
    return (
        toys.toy_recipe(folder)
        | toys.frozen(weights)
        | {
            "images": {"size": 128},
            "segmenter": {"use": "grid", "cells": [4]},
            "clusterer": {"use": "kmeans", "k": 6},
            "filters": [{"use": "outliers", "min_members": 2, "min_images": 0.25}],
            "concepts": {"count": "auto"},
            "evaluation": {"sample": 0},
        }
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Two colours, one of them in only five images, and a class of blank images."""
    classes = {"common": ("red",) * 4, "rare": ("green",) * 4}
    root = toys.write_toys(tmp_path_factory.mktemp("awkward") / "images", [40, 5], classes)
    (root / "blank").mkdir()
    for shade in range(10):
        Image.fromarray(np.full((32, 32, 3), shade, np.uint8)).save(root / "blank" / f"{shade}.png")
    return root


def test_rare_and_blank_classes_are_recognised_by_the_saved_model(folder, weights):
    run = acem_core.run(on_a_grid(folder, weights), out="run")
    model, files = acem_core.load(run.folder / "model"), sorted(folder.glob("*/*.png"))
    assert len(model.module.parts)
    assert [each.label for each in model.predict(files)] == [file.parent.name for file in files]


def test_parts_are_found_among_cropped_superpixels(folder, weights):
    overrides = {
        "images.size": 32,
        "segmenter": {"use": "slic", "n_segments": [4, 9]},
        "space.readout": "crop",
        "head.parts": 2,
    }
    run = acem_core.run(on_a_grid(folder, weights), overrides, out="run")
    assert len(run.model.module.parts)
    assert run.metrics["test/balanced_accuracy"] == 1


def test_a_count_that_the_head_cannot_reach_gets_a_note(folder, weights):
    run = acem_core.run(on_a_grid(folder, weights), {"concepts.count": 99})
    made = len(run.model.concepts)
    assert f"concepts.count is 99, but the grounded head made {made}" in "".join(run.record.notes)


def test_a_share_that_cannot_be_reached_gets_a_note_also_from_the_cache(folder, weights):
    for out in ("first", "again"):
        run = acem_core.run(on_a_grid(folder, weights), {"head.shared": 1.0}, out=out)
        assert sum("head.shared is 1.0, but only" in note for note in run.record.notes) == 1

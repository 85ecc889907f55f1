"""Concept acquisition with GoogLeNet, against the plain ACE procedure and CRAFT."""

import gc
import shutil
from pathlib import Path

import numpy as np
import torch

from acem_core.api import load_recipe
from acem_core.runs.workspace import Workspace
from acem_core.storage.cache import Cache
from tests import toys
from tests.benchmarks import plain
from tests.benchmarks.peers import run_peer
from tests.benchmarks.timing import Row, fresh_cache, photos, timed

PER_CLASS = 40
"""As many as ACE discovers concepts in."""


def acquisition():
    """From JPEG files to clusters. Each side has its network loaded, and has run it once."""
    model = toys.write_googlenet("googlenet.pth")
    classes = sorted({path.parent for path in photos()})[20:22]
    for folder in classes:
        files = sorted(folder.iterdir())
        for split, chosen in (
            ("train", files[:PER_CLASS]),
            ("val", files[-1:]),
            ("test", files[-2:-1]),
        ):
            Path("birds", split, folder.name).mkdir(parents=True)
            for file in chosen:
                shutil.copy(file, Path("birds", split, folder.name))
    training = sorted(Path("birds/train").iterdir())
    network = {"use": "googlenet", "weights": "googlenet.pth"}
    recipe = {
        "dataset": {"use": "folder", "path": "birds"},
        "segmenter": {"use": "slic"},
        "space": network,
        "encoder": network,
        "filters": [{"use": "outliers"}],
        "concepts": {"count": 5},
    }

    def ours(**changes):
        fresh_cache()
        gc.collect()
        with Cache() as cache:
            work = Workspace(load_recipe(recipe, changes), cache)
            for extractor in (work.backbones.segments, work.backbones.image):
                _ = extractor.key, extractor.vectors(np.zeros((4, 224, 224, 3), np.uint8))
            return timed(lambda: work.discovery), work.runtime.dtype

    pooled = sorted(ours()[0] for _ in range(6))[2]
    crop, dtype = ours(**{"space.readout": "crop", "segmenter.size": 112})
    plain.inception4c(model, np.zeros((224, 224, 3), np.uint8))
    ace = timed(lambda: [plain.ace_clusters(sorted(each.iterdir()), model) for each in training])
    craft = run_peer("xplique", "googlenet.pth", *training)
    note, count = "a photo", PER_CLASS * len(classes)
    pooled, crop, ace, craft = (seconds / count for seconds in (pooled, crop, ace, craft))
    goal = "8x faster" if dtype == torch.bfloat16 else "3x faster"
    return [
        Row(
            "Acquisition, `pooled`, GoogLeNet",
            pooled,
            "plain ACE procedure",
            ace,
            "300x faster",
            note,
        ),
        Row(
            "Acquisition, `pooled`, GoogLeNet",
            pooled,
            "xplique's CRAFT fit",
            craft,
            "30x faster",
            note,
        ),
        Row("Acquisition, `crop`, GoogLeNet", crop, "plain ACE procedure", ace, goal, note),
    ]

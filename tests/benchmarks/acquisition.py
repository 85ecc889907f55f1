"""Concept acquisition with GoogLeNet, against the plain ACE procedure and CRAFT."""

import gc
import shutil
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import torch

from acem_core.api import load_recipe
from acem_core.features.runtime import Runtime
from acem_core.recipe.sections import ComputeSettings
from acem_core.runs.workspace import Workspace
from acem_core.storage.cache import Cache
from tests import toys
from tests.benchmarks import plain
from tests.benchmarks.peers import run_peer
from tests.benchmarks.timing import Row, fresh_cache, photos, timed

PLAIN = "plain ACE procedure"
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
            return timed(lambda: work.discovery)

    goals = {"float32": "3x faster"}
    if Runtime.choose(ComputeSettings()).dtype == torch.bfloat16:
        goals["bfloat16"] = "8x faster"
    crop = {"space.readout": "crop", "segmenter.size": 112}
    pooled_times, crop_times = [], {name: [] for name in goals}

    def our_turn():
        pooled_times.extend(ours() for _ in range(3))
        for name, times in crop_times.items():
            times.append(ours(**crop, **{"compute.precision": name}))

    # A shared machine's speed drifts, so ours runs before and after each class of the baseline.
    plain.inception4c(model, np.zeros((224, 224, 3), np.uint8))
    our_turn()
    ace = 0
    for folder in training:
        ace += timed(partial(plain.ace_clusters, sorted(folder.iterdir()), model))
        our_turn()
    pooled, crops = median(pooled_times), {name: median(crop_times[name]) for name in goals}
    craft = run_peer("xplique", "googlenet.pth", *training)

    def row(readout, seconds, against, baseline, goal):
        work, count = f"Acquisition, GoogLeNet, {readout}", PER_CLASS * len(classes)
        return Row(work, seconds / count, against, baseline / count, goal, "a photo")

    return [
        row("`pooled`", pooled, PLAIN, ace, "300x faster"),
        row("`pooled`", pooled, "xplique's CRAFT fit", craft, "30x faster"),
        *(row(f"`crop` in {name}", crops[name], PLAIN, ace, goals[name]) for name in goals),
    ]

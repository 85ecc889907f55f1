"""Images a second from JPEG files on a GPU, and the `cub` recipe there."""

import os
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import timm
import torch

import acem_core
from acem_core.api import load_recipe
from acem_core.data.images import content_digest
from acem_core.runs.record import Run
from acem_core.runs.workspace import Workspace
from acem_core.storage.cache import Cache
from tests.benchmarks.timing import DINO, Row, command, cub, fresh_cache, photos, timed

IMAGES = 20_000
GOAL = "2000 a second"


def distinct_photos():
    """CUB-50 over and over. Bytes after a JPEG's end keep the cache from knowing the copies."""
    Path("many").mkdir()
    files = [Path(f"many/{index}.jpg").resolve() for index in range(IMAGES)]
    for file, photo in zip(files, islice(cycle(photos()), IMAGES), strict=True):
        file.write_bytes(photo.read_bytes() + file.name.encode())
    return files


@torch.inference_mode()
def bare_forward(size):
    model = timm.create_model(DINO, pretrained=True, img_size=size).eval().cuda().bfloat16()
    images = torch.rand(256, 3, size, size, dtype=torch.bfloat16, device="cuda")
    return timed(lambda: model(images).cpu(), 9) / len(images)


def gpu():
    files, data = distinct_photos(), f"dataset.path={cub()}"
    digests = list(map(content_digest, files))

    def embed(*changes, count=IMAGES):
        """Into an empty cache. The network has run once; the workers start on the clock."""
        fresh_cache()
        with Cache() as cache:
            work = Workspace(load_recipe("cub", [data, *changes]), cache)
            extractor = work.backbones.segments
            _ = extractor.key, extractor.vectors(np.zeros((1, *work.recipe.images.size, 3), "u1"))
            return timed(lambda: work.store.rows(extractor, files[:count], digests[:count])) / count

    def row(work, seconds, size=None, goal="a second"):
        against = ("bare forward pass", bare_forward(size)) if size else ("", None)
        return Row(work, seconds, *against, goal, "a photo")

    small, slic = "images.size=224", "segmenter.use=slic"
    rows = [
        row("Decode, segment, embed and store, `grid`", embed(small), 224, GOAL),
        row("The same with `slic`", embed(small, slic), 224, GOAL),
        row("The same with `grid` at 308 pixels", embed(), 308),
        row("The same with `slic` and `crop`", embed(small, slic, "space.readout=crop", count=400)),
    ]
    fresh_cache()
    os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{Path('mlflow.db').resolve()}"
    cold, peak = command("run", "cub", data, "--out", "cold")
    print(Run(Path("cold")).metrics)
    model = acem_core.load("cold")
    model.explain(files[0])
    return [
        *rows,
        row("`model.predict`, 3,000 photos", timed(lambda: model.predict(files[:3000])) / 3000),
        Row("`model.explain`, one photo", timed(lambda: model.explain(files[7]), 15)),
        Row("`acem run cub`, cold cache", cold, note=f"peak {peak:.1f} GB"),
    ]

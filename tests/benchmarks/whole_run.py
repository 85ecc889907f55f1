"""The `cub` recipe and its model through each interface, against DINOv2's bare forward pass."""

import os
import sys
from pathlib import Path

import requests
import timm
import torch
from PIL import Image

import acem_core
from acem_core.api import load_recipe
from acem_core.runs.record import Run
from acem_core.tracking.store import import_mlflow
from tests.benchmarks.timing import DINO, Row, command, cub, fresh_cache, photos, timed
from tests.servers import free_port, serving

BARE = "bare forward pass"


@torch.inference_mode()
def bare_forward(size):
    """Seconds an image at the fastest precision and batch size, and alone in its batch."""
    model = timm.create_model(DINO, pretrained=True, img_size=size).eval()

    def per_image(batch, dtype, repeats):
        images = torch.rand(batch, 3, *size, dtype=dtype)
        model.to(dtype)(images[:1])
        return timed(lambda: model(images), repeats) / batch

    dtype = min((torch.float32, torch.bfloat16), key=lambda dtype: per_image(1, dtype, 1))
    alone = per_image(1, dtype, 15)
    return min(alone, *(per_image(batch, dtype, 5) for batch in (4, 16))), alone


def workbench(photo):
    port = free_port()
    with serving([sys.executable, "-m", "acem_core", "serve", "cold", "--port", port], port):

        def post(path, **body):
            reply = requests.post(
                f"http://127.0.0.1:{port}/api/{path}", headers={"x-acem": "1"}, **body
            )
            reply.raise_for_status()
            return reply.json()

        def upload():
            photos_seen.append(photos_seen[-1] + b"0")  # New content each time, so nothing is kept.
            question = post("uploads", data=photos_seen[-1])
            post("explain", json=question)
            return question

        photos_seen = [photo.read_bytes()]
        changed = upload() | {"changes": {0: 1}}
        return [
            Row("Workbench, upload and explain", timed(upload, 5)),
            Row("Workbench, switch a concept", timed(lambda: post("explain", json=changed), 9)),
        ]


def whole_run():
    files, data = photos(), f"dataset.path={cub()}"
    bare, alone = bare_forward(load_recipe("cub", [data]).images.size)
    fresh_cache()
    os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{Path('mlflow.db').resolve()}"
    cold, _ = command("run", "cub", data, "--out", "cold")
    warm, _ = command("run", "cub", data, "seed=1", "--out", "warm")
    embed = Run(Path("cold")).metrics["time/embed_s"] / len(files)
    print({key: value for key, value in Run(Path("cold")).metrics.items() if "time/" in key})
    model = acem_core.load("cold")
    served = import_mlflow().pyfunc.load_model(f"runs:/{Run(Path('cold')).record.run_id}/model")
    for index, file in enumerate(files[::100][:24]):
        Path("large").mkdir(exist_ok=True)
        Image.open(file).resize((4000, 3000)).save(f"large/{index}.jpg", quality=92)
    model.explain(files[0])
    explanation = model.explain(files[7])
    return [
        Row("Decode, segment and embed, DINOv2-S", embed, BARE, bare, "1.2x its time", "a photo"),
        Row("`acem run cub`, cold cache", cold, BARE, bare * len(files), "1.75x its time"),
        Row(
            "The same with a warm cache and another seed",
            warm,
            "the cold run",
            cold,
            "0.3x its time",
        ),
        Row(
            "`model.explain`, one photo",
            timed(lambda: model.explain(files[7]), 15),
            BARE,
            alone,
            "1.5x its time",
        ),
        Row(
            "The same with its picture drawn",
            timed(lambda: model.explain(files[7]).picture(), 15),
            BARE,
            alone,
            "time",
        ),
        Row("An intervention on it", timed(lambda: explanation.intervene({0: 1}).account, 15)),
        Row(
            "`model.predict`, one photo",
            timed(lambda: model.predict(files[7]), 15),
            BARE,
            alone,
            "time",
        ),
        Row(
            "pyfunc, one photo", timed(lambda: served.predict([files[7]]), 15), BARE, alone, "time"
        ),
        Row(
            "`model.predict`, 12-megapixel photos",
            timed(lambda: model.predict("large")) / 24,
            BARE,
            bare,
            "time",
            "a photo",
        ),
        Row(
            "`acem predict`, one photo",
            command("predict", "cold", files[7])[0],
            note="with start-up",
        ),
        Row(
            "`acem predict`, 1,000 photos",
            command("predict", "cold", *files[:1000], "--json")[0],
            BARE,
            bare * 1000,
            "time",
        ),
        *workbench(files[7]),
        Row("`acem validate`", timed(lambda: command("validate", "quickstart"), 5)),
        Row("`acem report`", command("report", "cold")[0]),
        Row("`acem refit`", command("refit", "cold", "--drop", 0, "--out", "refitted")[0]),
    ]

"""Time and memory as images and classes grow, with the default recipe on a small network."""

from pathlib import Path

import numpy as np
import yaml
from PIL import Image

from tests.benchmarks.timing import Row, command, fresh_cache


def write_images(root, images, classes):
    """Each class is four patches of its own texture, in any order, with noise."""
    generator = np.random.default_rng(0)
    textures = generator.integers(30, 225, (classes, 4, 4, 4, 3)).repeat(8, 2).repeat(8, 3)
    for index in range(images):
        tiles = textures[index % classes, generator.permutation(4)].reshape(2, 2, 32, 32, 3)
        pixels = tiles.swapaxes(1, 2).reshape(64, 64, 3) + generator.integers(-30, 30, (64, 64, 3))
        (root / str(index % classes)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels.astype(np.uint8)).save(root / f"{index % classes}/{index}.jpg")


def scale():
    network = {"use": "timm", "model": "resnet18.a1_in1k", "layer": "layer2"}
    recipe = {
        "extends": "photos",
        "images": {"size": 64},
        "segmenter": {"use": "grid", "cells": [8]},
    }
    Path("scale.yaml").write_text(yaml.safe_dump(recipe | {"space": network, "encoder": network}))
    rows = []
    for images, classes, growth in ((3000, 50, None), (30000, 50, 10), (30000, 1000, 20)):
        root = Path(f"images-{images}-{classes}")
        write_images(root, images, classes)
        fresh_cache()
        seconds, peak = command("run", "scale.yaml", f"dataset.path={root}")
        row = Row(f"{images:,} images, {classes:,} classes", seconds, note=f"peak {peak:.1f} GB")
        if growth:
            row.against, row.baseline = f"{growth} times the row above", growth * rows[-1].seconds
            row.target = "1.2x its time"
        rows.append(row)
    return rows

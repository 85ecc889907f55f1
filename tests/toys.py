"""Small synthetic data, and recipes that train on it in a second or two."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

COLOURS = {"red": (230, 40, 40), "green": (40, 210, 60), "blue": (60, 90, 250)}
CLASSES = {"berry": ("red", "blue"), "leaf": ("green", "blue"), "rose": ("red", "green")}
"""Each class is two of the three colours, so the colours are the true concepts."""


def toy_image(colours, generator, size=32):
    """A square of each colour, each in a quarter of its own, on a nearly black ground."""
    pixels = generator.integers(0, 12, (size, size, 3))
    half = size // 2
    for colour, quarter in zip(colours, generator.permutation(4), strict=False):
        side = generator.integers(half * 7 // 16, half * 11 // 16)
        top, left = np.array(divmod(quarter, 2)) * half + generator.integers(1, half - side, 2)
        shade = np.array(COLOURS[colour]) + generator.integers(-25, 25, 3)
        pixels[top : top + side, left : left + side] = shade
    return pixels.clip(0, 255).astype(np.uint8)


def write_toys(root, per_class=40, classes=CLASSES, seed=0):
    """A folder a class. `per_class` is a number, or one for each class."""
    generator = np.random.default_rng(seed)
    counts = np.broadcast_to(per_class, len(classes))
    for (name, colours), count in zip(classes.items(), counts, strict=True):
        (root / name).mkdir(parents=True)
        for index in range(count):
            Image.fromarray(toy_image(colours, generator)).save(root / name / f"{index:03}.png")
    return root


def toy_recipe(path):
    """The default head on a tiny CNN, without MLflow."""
    return {
        "dataset": {"use": "folder", "path": str(path)},
        "images": {"size": 32},
        "segmenter": {"use": "components"},
        "space": {"use": "blackbox", "normalise": True},
        "clusterer": {"use": "kmeans", "k": 2},
        "filters": [{"use": "outliers", "min_members": 2, "min_images": 0.25}],
        "concepts": {"count": 3},
        "encoder": {"use": "cnn", "channels": [12, 16], "halvings": 1},
        "training": {"epochs": 10, "learning_rate": 0.02},
        "evaluation": {"sample": 8},
        "compute": {"device": "cpu", "precision": "float32"},
        "tracking": {"enabled": False},
    }


def write_weights(path, model="test_resnet", classes=0, **arguments):
    """Seeded weights for one of timm's tiny architectures, to stand for a pretrained network."""
    import timm
    import torch
    from safetensors.torch import save_file

    torch.manual_seed(0)
    save_file(timm.create_model(model, num_classes=classes, **arguments).state_dict(), path)
    return path


def frozen(weights, model="test_resnet", **options):
    """Overrides that make one frozen network the space and the encoder."""
    network = {"use": "timm", "model": model, "weights": str(weights), **options}
    return {"space": network | {"normalise": True}, "encoder": network}


def acem(*arguments, env=None, **options):
    """Run the command in a process of its own."""
    return subprocess.run(
        [sys.executable, "-m", "acem_core", *map(str, arguments)],
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
        env=os.environ | (env or {}),
        **options,
    )


def real_data(name):
    import pytest

    if not os.environ.get("ACEM_TEST_DATA"):
        pytest.skip("ACEM_TEST_DATA does not name a folder of real data")
    return Path(os.environ["ACEM_TEST_DATA"], name)


def write_googlenet(path):
    """A seeded checkpoint in torchvision's format, with batch norms that keep signals alive."""
    import torch
    import torchvision

    torch.manual_seed(0)
    model = torchvision.models.googlenet(aux_logits=True, transform_input=True, init_weights=False)
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    noise = torch.nn.functional.interpolate(torch.randn(4, 3, 16, 16), (96, 96), mode="bilinear")
    with torch.no_grad():
        model(noise)
    torch.save(model.state_dict(), path)
    return model.eval()


def working_options(kind, name, request, folder):
    """Options with which a built-in works on the toys, offline."""
    from tests import archives

    pairs = {"train_pairs": 200, "val_pairs": 30, "test_pairs": 30}
    if name == "table":
        files = sorted(request.getfixturevalue("toy_folder").glob("*/*.png"))
        (folder / "t.csv").write_text(
            "path,label\n" + "".join(f"{f},{f.parent.name}\n" for f in files)
        )
    if name == "torchvision":
        import torch
        import torchvision

        torch.manual_seed(0)
        torch.save(torchvision.models.squeezenet1_1(num_classes=3).state_dict(), folder / "own.pt")
    makers = {
        "digits_add": lambda: pairs,
        "mnist_add": lambda: pairs | {"path": archives.write_mnist(folder / "mnist")},
        "cub": lambda: {"path": archives.write_cub(folder / "cub")},
        "folder": lambda: {"path": request.getfixturevalue("toy_folder")},
        "table": lambda: {"path": folder / "t.csv"},
        "googlenet": lambda: {
            "weights": request.getfixturevalue("googlenet")[1],
            "layer": "inception3a",
        },
        "timm": lambda: {"model": "test_resnet", "weights": request.getfixturevalue("weights")},
        "torchvision": lambda: {"model": "squeezenet1_1", "weights": folder / "own.pt"},
        "hdbscan": lambda: {"min_cluster_size": 8},
    }
    return makers.get(name, dict)()

"""Plant a shortcut in a folder of photos, find it among the concepts, and reject it.

python docs/shortcut.py PHOTOS OUT [KEY=VALUE ...]
"""

import sys
from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image

import acem_core
from acem_core.api import load_recipe

MARK = 0.3
"""The mark's side, as a share of the image's. It sits in the top left corner."""


def marked(path):
    image = Image.open(path).convert("RGB")
    mark = Image.fromarray(skimage.data.chelsea()[:, 75:375])  # A cat, by Stefan van der Walt, CC0.
    image.paste(mark.resize((round(MARK * image.width), round(MARK * image.height))))
    return image


def plant(photos, out, overrides):
    """The first class has the mark in training. In `test` the others have it; `clean` has none."""
    data = load_recipe("photos", [f"dataset.path={photos}", *overrides]).dataset.load()
    for name, split in data.splits.items():
        for index, (path, label) in enumerate(zip(split.images, split.labels, strict=True)):
            has_mark = (label == 0) != (name == "test")
            for copy, wanted in (("shortcut", has_mark), ("clean", False)):
                folder = out / copy / name / data.classes[label]
                folder.mkdir(parents=True, exist_ok=True)
                if wanted:
                    marked(path).save(folder / f"{index}.png")
                else:
                    (folder / f"{index}{path.suffix}").write_bytes(path.read_bytes())
    return data.classes[0]


def concepts_on_the_mark(model, images):
    """What a person sees in the report's gallery: the concepts whose regions lie on the mark."""
    shares = {}
    for image in images:
        explanation = model.explain(image)
        for concept in explanation.prediction.concepts:
            region = explanation.region(concept.id) if concept.probability > 0.5 else None
            if region is not None:
                height, width = (round(1.2 * MARK * side) for side in region.mask.shape)
                on_mark = region.mask[:height, :width].sum() / region.mask.sum()
                shares.setdefault(concept.id, []).append(on_mark)
    return [id for id, seen in shares.items() if len(seen) > 2 and np.mean(seen) > 0.5]


def main(photos, out, overrides):
    target = plant(photos, out, overrides)
    runs = {
        name: acem_core.run(
            "photos", [f"dataset.path={out / name}", *overrides], out=out / f"{name}-run"
        )
        for name in ("clean", "shortcut")
    }
    examples = sorted((out / "shortcut/train" / target).iterdir())[:8]
    rejected = concepts_on_the_mark(runs["shortcut"].model, examples)
    runs["repaired"] = acem_core.refit(runs["shortcut"].folder, rejected, out / "repaired-run")
    print(f"Rejected the concepts {rejected}.")
    for name, run in runs.items():
        ours, theirs = run.metrics["test/accuracy"], run.metrics["blackbox/accuracy"]
        print(f"{name:9} ACEM {ours:.3f}   black box {theirs:.3f}")
    return runs


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])

"""Tiny data sets in the layouts of MNIST and CUB."""

import gzip

import numpy as np
from PIL import Image
from sklearn.datasets import load_digits

from tests.toys import CLASSES, toy_image

PARTS = ["back", "beak", "left wing", "right leg"]


def write_mnist(root):
    digits = load_digits()
    images = np.pad(digits.images.repeat(3, 1).repeat(3, 2) * 15, ((0, 0), (2, 2), (2, 2)))
    (root / "MNIST/raw").mkdir(parents=True)
    for name, rows in (("train", slice(1400)), ("t10k", slice(1400, None))):
        for kind, array in (("images-idx3", images[rows]), ("labels-idx1", digits.target[rows])):
            header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
            content = gzip.compress(header + array.astype(np.uint8).tobytes())
            (root / f"MNIST/raw/{name}-{kind}-ubyte.gz").write_bytes(content)
    return root


def write_cub(root, vote=lambda label, index, attribute: (int(attribute % 3 == label), 4)):
    """Ten images a class, 80 wide and 40 high, the first six for training. `vote` gives whether
    an attribute (from 0) is present, and how certainly."""
    folder, generator = root / "CUB_200_2011", np.random.default_rng(0)
    lines = {
        name: [] for name in ("images", "image_class_labels", "train_test_split", "bounding_boxes")
    }
    parts, votes = [], []
    for id, (label, index) in enumerate(np.ndindex(3, 10), 1):
        name, colours = list(CLASSES.items())[label]
        (folder / "images" / name).mkdir(parents=True, exist_ok=True)
        image = Image.fromarray(toy_image(colours, generator)).resize((80, 40))
        image.save(folder / "images" / name / f"{index}.jpg")
        values = (f"{name}/{index}.jpg", label + 1, int(index < 6), "20.0 10.0 70.0 20.0")
        for listing, value in zip(lines.values(), values, strict=True):
            listing.append(f"{id} {value}")
        parts += [f"{id} {part} {20 * part}.0 10.0 {int(part < 4)}" for part in range(1, 5)]
        votes += ["{} {} {} {} 1.5".format(id, a + 1, *vote(label, index, a)) for a in range(312)]
    votes[5] += " 0"  # The real file has lines with an extra column.
    lines["classes"] = [f"{id} {name}" for id, name in enumerate(CLASSES, 1)]
    lines["parts/parts"] = [f"{id} {name}" for id, name in enumerate(PARTS, 1)]
    lines |= {"parts/part_locs": parts, "attributes/image_attribute_labels": votes}
    lines["../attributes"] = [f"{a + 1} has::{a}" for a in range(312)]
    for name, listing in lines.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / f"{name}.txt").write_text("\n".join(listing) + "\n")
    return root

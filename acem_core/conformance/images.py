"""Checks for data sets and segmenters."""

import numpy as np

from acem_core.components.kinds import Dataset, Segmenter
from acem_core.conformance.check import Check, require
from acem_core.conformance.examples import SIZE, squares
from acem_core.data.checks import check


def labels_fit_images(dataset: Dataset) -> None:
    data = dataset.load()
    require(len(set(data.classes)) == len(data.classes), "Class names must differ.")
    for name, split in data.splits.items():
        require(split.labels.shape == (len(split),), f"{name} needs one label an image.")
        require(split.labels.dtype == np.int64, f"The labels of {name} must be int64.")
        inside = (split.labels >= 0) & (split.labels < len(data.classes))
        require(inside.all(), f"The labels of {name} must be indices into the classes.")


def annotations_fit_images(dataset: Dataset) -> None:
    data = dataset.load()
    shapes = {
        "concepts": (len(data.concept_names),),
        "boxes": (4,),
        "parts": (len(data.part_names), 2),
    }
    for split in data.splits.values():
        for name, shape in shapes.items():
            if (values := getattr(split, name)) is not None:
                expected = (len(split), *shape)
                require(values.shape == expected, f"`{name}` must be shaped {expected}.")
        boxes = np.zeros(1) if split.boxes is None else split.boxes
        require(boxes.min() >= 0 and boxes.max() <= 1, "Boxes are fractions of the image.")


def splits_share_no_image(dataset: Dataset) -> None:
    digests = [set(each) for each in check(dataset.load(), skip_damaged=False).digests.values()]
    require(sum(map(len, digests)) == len(set.union(*digests)), "An image is in two splits.")


def loads_the_same_twice(dataset: Dataset) -> None:
    first, second = (check(dataset.load(), skip_damaged=False).fingerprint() for _ in range(2))
    require(first == second, "The same `seed` must give the same images and labels.")


def gives_masks(segmenter: Segmenter) -> None:
    for image in (squares(1, 0)[0][0], squares(1, 1)[0][0, 5:, :23]):
        masks = segmenter.segment(image.copy())
        require(masks.dtype == bool and masks.ndim == 3, "Masks are a (segments, h, w) bool array.")
        require(masks.any((1, 2)).all(), "No mask may be empty.")


def keeps_one_grid(segmenter: Segmenter) -> None:
    images = [*squares(2, 0)[0], np.zeros((*SIZE, 3), np.uint8), np.full((*SIZE, 3), 255, np.uint8)]
    grids = {segmenter.segment(image).shape[1:] for image in images}
    require(len(grids) == 1, "Images of one size, blank ones too, must get masks of one size.")


def segments_the_same_twice(segmenter: Segmenter) -> None:
    first, second = (segmenter.segment(squares(1, 0)[0][0]) for _ in range(2))
    require(np.array_equal(first, second), "The same image must give the same masks.")


def leaves_the_image_alone(segmenter: Segmenter) -> None:
    image = squares(1, 0)[0][0]
    segmenter.segment(image)
    require(np.array_equal(image, squares(1, 0)[0][0]), "The network sees this image afterwards.")


DATASET: list[Check] = [
    labels_fit_images,
    annotations_fit_images,
    splits_share_no_image,
    loads_the_same_twice,
]
SEGMENTER: list[Check] = [
    gives_masks,
    keeps_one_grid,
    segments_the_same_twice,
    leaves_the_image_alone,
]

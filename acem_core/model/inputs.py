"""From whatever a user passes to `predict`, to one image after another."""

import os
from collections.abc import Iterable, Iterator
from io import BufferedIOBase
from pathlib import Path
from typing import TypeAlias

import numpy as np
from PIL import Image
from torch import Tensor

from acem_core.arrays import Pixels, Size
from acem_core.data.folders import find_images
from acem_core.data.images import AnyImage, UnreadableImage, read_pixels
from acem_core.errors import AcemError

Inputs: TypeAlias = str | AnyImage | BufferedIOBase | Iterable[str | AnyImage | BufferedIOBase]
"""Files, folders, PIL images or arrays: one, or any number."""
Source: TypeAlias = AnyImage | UnreadableImage


def expand(images: Inputs, size: Size) -> Iterator[Source]:
    """A list is checked whole before its first image is given. A generator is read as needed."""
    if isinstance(images, str | os.PathLike):
        path = Path(images).expanduser()
        found = list(find_images(path)) if path.is_dir() else [path]
        if not found:
            raise AcemError(f"The folder {path} holds no images.")
        yield from found
    elif isinstance(images, np.ndarray):
        yield from images if images.ndim == 4 else [images]
    elif isinstance(images, bytes | Image.Image):
        yield images
    elif isinstance(images, BufferedIOBase):
        yield images.read()
    elif isinstance(images, Tensor) or not isinstance(images, Iterable):
        raise AcemError(f"Give files, folders, PIL images or arrays, not {type(images).__name__}.")
    elif isinstance(images, list | tuple):
        yield from [source for each in images for source in expand(each, size)]
    else:
        for each in images:
            for source in expand(each, size):
                # The next step may refill this array, close this image or seek another frame.
                yield source if isinstance(source, Path | bytes) else read(source, size)


def read(source: Source, size: Size) -> Pixels | UnreadableImage:
    try:
        return source if isinstance(source, UnreadableImage) else read_pixels(source, size)
    except UnreadableImage as error:
        return error

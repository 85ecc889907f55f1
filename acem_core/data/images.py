"""The one place where an image becomes pixels, for training and prediction alike."""

import hashlib
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from acem_core.arrays import Pixels, Size
from acem_core.data.dataset import ImageSource


def open_image(source: ImageSource | Image.Image, at_least: Size | None = None) -> Image.Image:
    """The upright RGB image. With `at_least`, a large JPEG may be decoded at a smaller scale."""
    if isinstance(source, np.ndarray):
        return Image.fromarray(source).convert("RGB")
    image = Image.open(source) if isinstance(source, Path) else source
    return ImageOps.exif_transpose(image).convert("RGB")


def read_pixels(source: ImageSource | Image.Image, size: Size) -> Pixels:
    """The whole image, stretched to the working size."""
    image = open_image(source, at_least=size)
    return np.asarray(image.resize(size[::-1], Image.Resampling.BICUBIC))


def content_digest(source: ImageSource) -> str:
    """Equal for images with equal content, whatever their names."""
    if isinstance(source, Path):
        return hashlib.sha256(source.read_bytes()).hexdigest()[:32]
    return hashlib.sha256(repr(source.shape).encode() + source.tobytes()).hexdigest()[:32]

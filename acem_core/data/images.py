"""The one place where an image becomes pixels, for training and prediction alike."""

import hashlib
import io
import warnings
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from acem_core.arrays import Pixels, Size
from acem_core.data.dataset import ImageSource
from acem_core.errors import AcemError

AnyImage: TypeAlias = Path | bytes | Image.Image | NDArray[Any]
"""A file, a file's content, a PIL image, or an array with its channels last."""

FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM")
MAX_PIXELS = 300_000_000
OVERSHOOT = 2
"""Floats up to this many times a usual range are clipped to it. The next would make them black."""

# Pillow's own guard is below what a 200-megapixel phone camera writes; ours replaces it.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class UnreadableImage(AcemError):
    """The message gives the cause; the caller knows which image it was."""


def read_pixels(source: AnyImage, size: Size) -> Pixels:
    """The whole image, upright and stretched to the working size."""
    if isinstance(source, np.ndarray) and source.dtype == np.uint8 and source.shape == size:
        return np.repeat(source[..., None], 3, axis=2)
    image = open_image(source, at_least=max(size))
    return np.array(image.resize(size[::-1], Image.Resampling.BICUBIC, reducing_gap=3))


def open_image(source: AnyImage, at_least: int | None = None) -> Image.Image:
    """The image as a viewer shows it: upright, in sRGB, on white where it is transparent.

    With `at_least`, a large JPEG is decoded at a smaller scale that keeps both sides that long.
    """
    try:
        if isinstance(source, np.ndarray):
            return _as_seen(_from_array(source))
        if isinstance(source, Image.Image):
            return _as_seen(ImageOps.exif_transpose(source))
        content = io.BytesIO(source) if isinstance(source, bytes) else source
        with Image.open(content, formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            if at_least:
                image.draft(None, (at_least, at_least))
            ImageOps.exif_transpose(image, in_place=True)
            return _as_seen(image)
    except UnreadableImage:
        raise
    except Image.DecompressionBombError:
        raise UnreadableImage(f"over the limit of {MAX_PIXELS:,} pixels; scale it down") from None
    except UnidentifiedImageError:
        raise UnreadableImage("not a JPEG, PNG, WebP, TIFF, BMP, GIF or PPM image") from None
    except Exception as error:  # Pillow's decoders raise errors of many types on damaged files.
        reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise UnreadableImage(reason) from None


def content_digest(source: ImageSource) -> str:
    """Equal for images with equal content, whatever their names."""
    if isinstance(source, Path):
        with source.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:32]
    layout = f"{source.shape}{source.dtype}".encode()
    return hashlib.sha256(layout + source.tobytes()).hexdigest()[:32]


def _from_array(array: NDArray[Any]) -> Image.Image:
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if not array.size or not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] <= 4)):
        raise UnreadableImage(f"an array shaped {array.shape}; give (height, width[, channels])")
    return Image.fromarray(_to_bytes(array))


def _to_bytes(array: NDArray[Any]) -> Pixels:
    """Scale by the full range of the type or, where it has none, by the usual range that fits."""
    if array.dtype == np.uint8:
        return array
    values = array.astype(np.float32)
    if not (finite := np.isfinite(values)).any():
        raise UnreadableImage("all its values are NaN or infinite")
    known = values if finite.all() else values[finite]
    low, high = min(float(known.min()), 0.0), float(known.max())
    if array.dtype.kind == "u" and array.dtype.itemsize == 2:
        high = 65535
    elif low == 0:
        ranges = (1, 255, 65535) if array.dtype.kind in "fb" else (255, 65535)
        margin = OVERSHOOT if array.dtype.kind == "f" else 1
        high = next((top for top in ranges if high <= top * margin), high)
    values = np.nan_to_num(values, copy=False, posinf=high, neginf=low)
    scaled: Pixels = np.rint((values - low) * (255 / max(high - low, 1e-12))).clip(0, 255)
    return scaled.astype(np.uint8)


def _as_seen(image: Image.Image) -> Image.Image:
    profile = image.info.get("icc_profile")
    if image.mode.startswith(("I", "F")):
        image = Image.fromarray(_to_bytes(np.asarray(image)))
    alpha = None
    if image.has_transparency_data:
        image = image.convert("RGBA")
        alpha = image.getchannel("A")
    if image.mode not in ("RGB", "CMYK", "L"):
        image = image.convert("RGB")
    image = _to_srgb(image, profile) if profile else image
    # Always a copy: an image that is tied to its file may need its `info` to be read again.
    image = image.convert("RGB")
    if alpha is not None:
        image = Image.composite(image, Image.new("RGB", image.size, "white"), alpha)
    image.info = {}
    return image


def _to_srgb(image: Image.Image, profile: bytes) -> Image.Image:
    try:
        own = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if "sRGB" in (own.profile.profile_description or ""):
            return image
        srgb = ImageCms.createProfile("sRGB")
        return ImageCms.profileToProfile(image, own, srgb, outputMode="RGB") or image
    except (OSError, ImageCms.PyCMSError):  # Viewers, too, ignore a profile that does not fit.
        return image

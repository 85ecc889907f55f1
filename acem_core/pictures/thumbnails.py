"""Smaller copies of pictures, for a page."""

import io

from PIL import Image

from acem_core.data.images import AnyImage, open_image

SMALL = 160
"""Below this, JPEG's blocks would show once a page enlarges the picture."""


def thumbnail(source: AnyImage, longest: int) -> bytes:
    """An upright JPEG without the original's metadata. It is never larger than the original."""
    image = open_image(source, at_least=longest)
    tiny = max(image.size) < SMALL
    image.thumbnail((longest, longest), Image.Resampling.BICUBIC)
    return as_jpeg(image, 100 if tiny else 80)


def as_jpeg(image: Image.Image, quality: int) -> bytes:
    content = io.BytesIO()
    image.save(content, "JPEG", quality=quality, subsampling=0 if quality > 90 else 2)
    return content.getvalue()

"""One look at every image before any long work: its content, its copies, and any damage."""

import hashlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from joblib import cpu_count

from acem_core.data.dataset import ImageSource
from acem_core.data.images import UnreadableImage, content_digest, open_image
from acem_core.progress import progress
from acem_core.storage.blobs import Arrays
from acem_core.storage.cache import Cache
from acem_core.storage.keys import core_digest, digest

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Finding:
    content: str
    """A digest of the file."""
    look: str
    """A digest of the pixels, equal for copies that differ in format or metadata."""
    problem: str | None = None


def survey(images: Sequence[ImageSource]) -> list[Finding]:
    if not any(isinstance(image, Path) for image in images):
        return [_identify(image) for image in images]
    found = _in_parallel("Reading images", _identify, images)
    files = {f.content: i for f, i in zip(found, images, strict=True) if f.problem is None}

    def decode_all(_: Path) -> tuple[Arrays, Any]:
        looks = _in_parallel("Checking images", _decode, list(files.values()))
        return {}, dict(zip(files, looks, strict=True))

    key = digest(sorted(files), core_digest("data/images.py", "data/survey.py"))
    with Cache() as cache:
        _, looks = cache.fetch("survey", key, decode_all)
    return [f if f.problem else Finding(f.content, *looks[f.content]) for f in found]


def _identify(image: ImageSource) -> Finding:
    try:
        content = content_digest(image)
    except OSError as error:
        return Finding(str(image), str(image), error.strerror)
    return Finding(content, content)


def _decode(image: ImageSource) -> tuple[str, str | None]:
    try:
        decoded = open_image(image, at_least=256)
    except UnreadableImage as error:
        return content_digest(image), str(error)
    return hashlib.sha256(str(decoded.size).encode() + decoded.tobytes()).hexdigest()[:32], None


def _in_parallel(
    description: str, function: Callable[[ImageSource], T], images: Sequence[ImageSource]
) -> list[T]:
    def run(chunk: Sequence[ImageSource]) -> list[T]:
        results = [function(image) for image in chunk]
        advance(len(chunk))
        return results

    chunks = [images[start : start + 16] for start in range(0, len(images), 16)]
    with progress(description, len(images)) as advance, ThreadPoolExecutor(cpu_count()) as pool:
        return list(chain.from_iterable(pool.map(run, chunks)))

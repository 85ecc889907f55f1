"""Finding images, and their classes, in folders as people keep them."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from acem_core.data.images import FORMATS
from acem_core.data.splitting import split_name
from acem_core.errors import AcemError

_JUNK = {"__macosx", "__pycache__", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin"}
# Some of these cannot be read. They count as images so that they are reported, not passed over.
_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif"}
_SUFFIXES |= {".ppm", ".pgm", ".heic", ".heif", ".avif", ".jxl", ".jp2", ".dcm"}


@dataclass(frozen=True, slots=True)
class Found:
    path: Path
    label: str
    split: str


def find_images(folder: Path, _above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Every image under a folder, in order of name, through links but never in a circle."""
    real = folder.resolve()
    if real in _above:
        return
    for path in _visible(folder):
        if path.is_dir():
            yield from find_images(path, _above | {real})
        elif _is_image(path):
            yield path


def find_labelled(root: Path) -> tuple[list[Found], list[str]]:
    """The images of `root/CLASS/` or `root/SPLIT/CLASS/`, and notes on any left out."""
    if not root.is_dir():
        raise AcemError(f"{root} is not a folder. Give one that holds a folder for each class.")
    above = frozenset({root.resolve()})
    folders = [p for p in _visible(root) if p.is_dir() and any(find_images(p, above))]
    if len(folders) == 1 and len([p for p in _visible(folders[0]) if p.is_dir()]) > 1:
        loose = any(p.is_file() and _is_image(p) for p in _visible(folders[0]))
        if not loose and not split_name(folders[0].name):  # The extra folder of an archive.
            return find_labelled(folders[0])
    named = {folder: name for folder in folders if (name := split_name(folder.name))}
    if "train" not in named.values():
        # `valid` beside `invalid` is a class; `test` that holds folders is a split.
        named = {f: name for f, name in named.items() if any(p.is_dir() for p in _visible(f))}
    elif not any(p.is_dir() for folder in named for p in _visible(folder)):
        named = {}  # `train` beside `car` and `boat`.
    if named and (others := [folder.name for folder in folders if folder not in named]):
        raise AcemError(
            f"{root} holds split folders ({', '.join(folder.name for folder in named)}) and also "
            f"{', '.join(others)}. Move those into a split, or out of this folder."
        )
    found, notes = [], []
    for parent, split in (named or {root: "train"}).items():
        unlabelled = 0
        for path in _visible(parent):
            if path.is_dir():
                images = find_images(path, above | {parent.resolve()})
                found += [Found(image, readable(path.name), split) for image in images]
            else:
                unlabelled += _is_image(path)
        if unlabelled:
            notes.append(f"Left out {unlabelled} images in {parent} that are in no class folder.")
    if not found:
        raise AcemError(f"{root} has no folder of images. Put each class's images in its own.")
    return found, notes


def readable(name: str) -> str:
    """A file name as text, whatever the locale and however the file system composes accents."""
    return unicodedata.normalize("NFC", os.fsencode(name).decode(errors="backslashreplace"))


def unify(labels: Iterable[str]) -> dict[str, str]:
    """Map labels that differ only in case, outer spaces or as `1` from `1.0` to their commonest
    spelling. Single letters keep their case: `a` and `A` are different classes of handwriting."""
    spellings: dict[str, str] = {}
    return {
        label: spellings.setdefault(_folded(label), label.strip())
        for label, _ in Counter(labels).most_common()
    }


def _folded(label: str) -> str:
    label = unicodedata.normalize("NFC", label.strip())
    label = re.sub(r"^(-?\d+)[.,]00?$", r"\1", label)  # But `1,000` is a thousand.
    return label.casefold() if len(label) > 1 else label


def _visible(folder: Path) -> list[Path]:
    try:
        paths = sorted(folder.iterdir(), key=lambda path: os.fsencode(path.name))
    except OSError as error:
        raise AcemError(f"Cannot list {folder}: {error.strerror}.") from None
    return [p for p in paths if not p.name.startswith(".") and p.name.lower() not in _JUNK]


def _is_image(path: Path) -> bool:
    if path.suffix.lower() in _SUFFIXES:
        return True
    try:
        if not path.is_file():
            return False
        Image.open(path, formats=FORMATS).close()
    except (OSError, ValueError):
        return False
    except Image.DecompressionBombError:
        pass
    return True

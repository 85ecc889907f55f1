"""Text on a picture, in any script that a font on this machine covers."""

from functools import cache, lru_cache
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path
from typing import Any, TypeAlias

from PIL import Image, ImageDraw, ImageFont

Colour: TypeAlias = tuple[int, int, int]
INK: Colour = (27, 35, 48)
GREY: Colour = (91, 102, 118)
_BUNDLED_UP_TO = "\u024f"


def write(
    picture: Image.Image,
    corner: tuple[float, float],
    text: str,
    size: int = 14,
    colour: Colour = INK,
    bold: bool = False,
    limit: int | None = None,
) -> int:
    """One line from its top left corner, cut short at `limit` pixels. Returns where it ends."""
    x, y = map(round, corner)
    limit = picture.width - x - 8 if limit is None else limit
    line = _line(text, size, bold)
    while line.width > limit and text:
        text = text[: min(len(text) * limit // line.width, len(text) - 1)]
        line = _line(f"{text.rstrip()}…", size, bold)
    picture.paste(colour, (x, y), line)
    return x + line.width


def width(text: str, size: int = 14, bold: bool = False) -> int:
    return _line(text, size, bold).width


def wrap(text: str, limit: int, size: int = 14) -> list[str]:
    lines: list[list[str]] = []
    end = limit
    for word in text.split():
        end += _space(size) + width(word, size)
        if end > limit:
            lines.append([])
            end = width(word, size)
        lines[-1].append(word)
    return list(map(" ".join, lines))


def _space(size: int) -> int:
    return round(size / 3)


@lru_cache(maxsize=2048)
def _line(text: str, size: int, bold: bool) -> Image.Image:
    """The text's coverage. Drawing glyphs is slow, so it is put together from cached words."""
    text = "".join(" " if each.isspace() or each < " " else each for each in text)
    # Other scripts may run right to left, so their words cannot be set one by one.
    words = text.split(" ") if all(map(_is_latin, text)) else [text]
    drawn = [_word(word, size, bold) for word in words]
    space = _space(size)
    line = Image.new("L", (sum(w.width + space for w in drawn) - space, drawn[0].height))
    x = 0
    for word in drawn:
        line.paste(word, (x, 0))
        x += word.width + space
    return line


@lru_cache(maxsize=4096)
def _word(text: str, size: int, bold: bool) -> Image.Image:
    runs = []
    for file, characters in groupby(text, lambda each: _font_for(each, bold)):
        run = "".join(characters)
        # An escape can be looked up; the empty box of a missing glyph says nothing.
        runs.append((_font(file or _bundled(bold), size), run if file else ascii(run)[1:-1]))
    lengths = [font.getlength(run) for font, run in runs]
    word = Image.new("L", (round(sum(lengths)), round(size * 1.4)))
    pen, x = ImageDraw.Draw(word), 0.0
    for (font, run), length in zip(runs, lengths, strict=True):
        pen.text((x, size), run, 255, font, anchor="ls")
        x += length
    return word


def _is_latin(character: str) -> bool:
    return character <= _BUNDLED_UP_TO or character in "“”…"


@cache
def _font(file: str, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(file, size)


@cache
def _bundled(bold: bool) -> str:
    """Found without importing matplotlib, which takes longer than an explanation."""
    package = find_spec("matplotlib")
    assert package is not None
    name = "DejaVuSans-Bold.ttf" if bold else "DejaVuSans.ttf"
    return str(Path(str(package.origin)).parent / "mpl-data" / "fonts" / "ttf" / name)


@cache
def _font_for(character: str, bold: bool) -> str | None:
    if _is_latin(character) or ord(character) in _coverage(_bundled(bold)):
        return _bundled(bold)
    return next((file for file in _installed() if ord(character) in _coverage(file)), None)


@cache
def _installed() -> list[str]:
    from matplotlib.font_manager import findSystemFonts

    return sorted(file for file in findSystemFonts() if "lastresort" not in file.lower())


@cache
def _coverage(file: str) -> frozenset[Any]:
    from matplotlib.ft2font import FT2Font

    try:
        _font(file, 14)  # A bitmap font, such as one of emoji, opens only at its own sizes.
        return frozenset(FT2Font(file).get_charmap())
    except (OSError, RuntimeError):
        return frozenset()

import numpy as np
import pytest
from PIL import Image

from acem_core.pictures.lettering import width, wrap, write


def drawn(text, **options):
    picture = Image.new("RGB", (400, 30), "white")
    write(picture, (0, 0), text, **options)
    return np.asarray(picture).min(2) < 255


@pytest.mark.parametrize("pair", [("赤", "青"), ("लाल", "हरा"), ("ж", "ф"), ("🐦", "🦜")])
def test_names_in_any_script_can_be_told_apart(pair):
    """With or without a font for them. Missing glyphs would all be the same box."""
    first, second = map(drawn, pair)
    assert first.any()
    assert not np.array_equal(first, second)


def test_dollars_and_line_breaks_are_plain_text():
    assert width("$x$") == pytest.approx(2 * width("$") + width("x"), abs=2)
    assert np.array_equal(drawn("a\nb"), drawn("a b"))


def test_long_text_keeps_within_its_limit():
    assert 80 < np.flatnonzero(drawn("wing " * 40, limit=100).any(0)).max() < 100
    lines = wrap("wing " * 40, 100)
    assert " ".join(lines).split() == ["wing"] * 40
    assert max(map(width, lines)) <= 100

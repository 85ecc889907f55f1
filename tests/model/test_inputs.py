import io
from itertools import cycle, islice

import numpy as np
import pytest
import torch
from PIL import Image, ImageSequence

from acem_core import AcemError

LABELS = ["berry", "leaf", "rose"]


@pytest.fixture
def files(toy_folder):
    return [toy_folder / label / "001.png" for label in LABELS]


def one_buffer(files):
    buffer = np.array(Image.open(files[0]))
    for file in files:
        buffer[:] = Image.open(file)
        yield buffer


def closed_after_use(files):
    for file in files:
        with Image.open(file) as image:
            yield image


def frames(files):
    first, *others = map(Image.open, files)
    first.save("stack.tif", save_all=True, append_images=others)
    with Image.open("stack.tif") as stack:
        yield from ImageSequence.Iterator(stack)


def file_objects(files):
    return [io.BytesIO(file.read_bytes()) for file in files]


@pytest.mark.parametrize("source", [one_buffer, closed_after_use, frames, file_objects])
def test_images_are_read_as_they_are_yielded(toy_run, files, source):
    expected = toy_run.model.predict(files)
    found = toy_run.model.predict(source(files))
    assert [each.label for each in found] == LABELS
    assert [each.score for each in found] == pytest.approx([each.score for each in expected])


def test_a_stream_reads_only_a_little_ahead(toy_run, files):
    source = islice(cycle(files), 50_000)
    stream = toy_run.model.stream(source)
    assert [each.label for each in islice(stream, 300)] == LABELS * 100
    stream.close()
    assert len(list(source)) > 10_000


def test_an_unreadable_image_from_a_generator_keeps_its_place(toy_run, files):
    found = toy_run.model.predict(iter([files[0], np.full((8, 8, 3), np.nan), files[2]]))
    assert [each.label for each in found] == ["berry", None, "rose"]
    assert "NaN" in found[1].error
    assert toy_run.model.predict(iter([])) == []


def test_a_tensor_is_refused(toy_run):
    with pytest.raises(AcemError, match="not Tensor"):
        toy_run.model.predict([torch.zeros(3, 32, 32)])

"""A saved model whose plugin has changed predicts as before, or says why it cannot."""

from pathlib import Path

import pytest

import acem_core
from acem_core import AcemError

SOURCE = """
from pathlib import Path

import numpy as np
import torch

from acem_core.api import Activations, Network, Segmenter, Space
from acem_plugins.heads.cbm import Cbm


class Squares(Segmenter):
    name = "squares"
    file: Path

    def segment(self, image):
        side = int(self.file.read_text())
        return np.eye(side * side, dtype=bool).reshape(-1, side, side)


class Pool(Network):
    def __init__(self):
        super().__init__()
        self.register_buffer("gain", torch.ones(()))

    def forward(self, images):
        colours = torch.nn.functional.avg_pool2d(images, 4)
        return Activations(colours, colours.mean((2, 3)))


class Colours(Space):
    name = "colours"
    spare: int = 0

    def build(self, context):
        return Pool()


class Own(Cbm):
    name = "own"

    def build(self, shape):
        module = super().build(shape)
        classify = module.classify
        module.classify = lambda *given: 1 * classify(*given)
        return module
"""


@pytest.fixture
def explain(package, recipe, toy_folder):
    """Trains a model, and gives the function that uses it after an edit to its plugin."""
    own = package({"own.py": SOURCE})
    Path("side").write_text("2")
    parts = {"segmenter": own.Squares(file="side"), "space": own.Colours(), "head": own.Own()}
    acem_core.run(recipe | parts, out="run")

    def after(old="", new=""):
        assert old in SOURCE
        own = package({"own.py": SOURCE.replace(old, new)})
        model = acem_core.load("run", components=[own.Squares, own.Colours, own.Own])
        return model.explain(toy_folder / "leaf/000.png").account

    return after


def test_a_change_to_its_code_is_refused_only_if_it_changes_the_answers(explain):
    assert explain("colours.mean((2, 3))", "colours.mean(3).mean(2)").label == explain().label
    for old, new, said in [
        ("reshape(-1, side, side)", "reshape(-1, 1, side * side)", "segmenter 'local:squares'"),
        ("avg_pool2d(images", "avg_pool2d(1 - images", "space 'local:colours'"),
        ("1 * classify", "-1 * classify", "head 'local:own'"),
        ('"gain"', '"scale"', "tensors do not fit 'colours'"),
        ("spare", "extra", "options that it saved: spare"),
    ]:
        with pytest.raises(AcemError, match=said):
            explain(old, new)


def test_so_is_a_change_to_a_file_that_it_reads(explain):
    before = explain()
    Path("side").write_text("4")
    with pytest.raises(AcemError, match="or a file that it reads, has changed"):
        explain()
    Path("side").unlink()
    with pytest.raises(AcemError, match="'local:squares' needs a file"):
        explain()
    Path("side").write_text("2\n")
    assert explain() == before

"""A result is reused only if the code and files that made it are known to be the same."""

import importlib
from pathlib import Path

import numpy as np
import pytest

import acem_core
from acem_core.api import Segmenter
from acem_core.storage.keys import code_digest, digest

PART = "class Part:\n    def run(self):\n        from {} import LIMIT\n"


@pytest.mark.parametrize(
    ("files", "inner"),
    [
        ({"own/__init__.py": PART.format("own.inner")}, "own/inner.py"),
        ({"own.py": PART.format("helper")}, "helper.py"),
    ],
)
def test_a_key_follows_imported_code_but_not_comments(package, files, inner):
    def key(text):
        return code_digest(package(files | {inner: text}).Part)

    assert key("LIMIT = 1") == key("LIMIT = 1  # Why.") != key("LIMIT = 2")


def test_a_key_follows_the_packages_data(package):
    def key(text):
        return code_digest(package({"own/__init__.py": "class Part: ...", "own/cut": text}).Part)

    assert key("5") == key("5") != key("28")


def test_a_file_edited_under_a_running_program_gets_neither_versions_key(package):
    before, after = "class Part: limit = 5", "class Part: limit = 28"
    keys = [code_digest(package({"own.py": text}).Part) for text in (before, after)]
    own = package({"own.py": before})
    assert code_digest(own.Part) == keys[0]
    Path(own.__file__).write_text(after)
    keys.append(code_digest(own.Part))
    keys.append(code_digest(importlib.reload(own).Part))
    assert len(set(keys)) == 4


class Reads(Segmenter):
    name = "reads"
    files: list[Path]

    def segment(self, image):
        return np.ones((1, 1, 1), bool)


def test_a_key_follows_the_file_that_an_option_names():
    def key(text):
        Path("cut").write_text(text)
        return digest(Reads(files=["cut"]))

    assert key("5") == key("5") != key("28")


def test_a_class_sees_what_its_program_changed_between_runs(recipe):
    class Strips(Segmenter):
        name = "strips"

        def segment(self, image):
            return np.eye(count, dtype=bool)[:, None]

    def run():
        return acem_core.run(recipe, {"segmenter": Strips(), "filters": []}).metrics

    count = 2
    assert run()["concepts/area"] >= 1 / 2
    count = 8
    assert run()["concepts/area"] < 1 / 2


def test_a_scripts_class_is_not_known_by_its_file(package):
    keys = [
        code_digest(package({"own.py": "class Part: __module__ = '__main__'"}).Part) for _ in "ab"
    ]
    assert keys[0] != keys[1]

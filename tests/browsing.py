"""Headless Chromium, and a run whose class names try to be markup. `conftest.py` loads these."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

import acem_core
from acem_core.runs.record import Run
from tests import toys

MARKUP = "<img src=x onerror=alert(1)>"
FORMULA = "=1+1"
AWKWARD_NAME = "</script><b id=injected>$\\frac$ 赤い"
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


@pytest.fixture(scope="session")
def _marked_run(tmp_path_factory, _shared_cache):
    """One test image of each class carries the next class's label, so there are mistakes."""
    root = tmp_path_factory.mktemp("marked")
    names = {"berry": MARKUP, "leaf": FORMULA, "rose": "rose"}
    rows = ["path,label,split"]
    toys.write_toys(root / "images")
    for place, (folder, label) in enumerate(names.items()):
        wrong = list(names.values())[(place + 1) % len(names)]
        for index in range(40):
            split = "test" if index < 6 else "val" if index < 12 else "train"
            rows.append(f"images/{folder}/{index:03}.png,{label if index else wrong},{split}")
    (root / "labels.csv").write_text("\n".join(rows))
    recipe = toys.toy_recipe(root)
    recipe["dataset"] = {"use": "table", "path": str(root / "labels.csv")}
    return acem_core.run(recipe, out=root / "run")


@pytest.fixture
def marked_run(_marked_run, tmp_path):
    """A copy that the test may change."""
    return Run(shutil.copytree(_marked_run.folder, tmp_path / "run"))


@pytest.fixture(scope="module")
def browser():
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    if chromium is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def page(browser):
    """Fails the test on a script error, a breach of the page's policy, or a dialog."""
    problems = []
    with browser.new_context(viewport={"width": 1400, "height": 900}) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: problems.append(error.message))
        page.on("dialog", lambda dialog: (problems.append("a dialog"), dialog.dismiss()))
        page.on("console", lambda m: "Content Security" in m.text and problems.append(m.text))
        yield page
    assert problems == []

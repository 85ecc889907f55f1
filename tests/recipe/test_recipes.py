import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from acem_core import AcemError
from acem_core.api import load_recipe
from acem_core.components.registry import installed
from acem_core.recipe.reference import reference

MINIMAL = "dataset: {use: digits_add}\n"


def write(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def test_a_recipe_needs_only_a_dataset():
    recipe = load_recipe(write("r.yaml", MINIMAL))
    assert recipe.head.name == "grounded"
    assert recipe.concepts.labelling == "any_class"


def test_mappings_merge_lists_replace_and_use_resets():
    write(
        "base/a.yaml",
        MINIMAL + "segmenter: {use: slic, sigma: 2, n_segments: [1, 2]}\n"
        "head: {use: cem, hidden: [8]}",
    )
    child = "extends: base/a.yaml\nsegmenter: {n_segments: [9]}\nhead: {use: cbm}"
    recipe = load_recipe(write("b.yaml", child))
    assert (recipe.segmenter.sigma, recipe.segmenter.n_segments) == (2, [9])
    assert (recipe.head.name, recipe.head.hidden) == ("cbm", [])


@pytest.mark.parametrize("order", [1, -1])
def test_the_order_of_overrides_does_not_matter(order):
    overrides = [
        "head.activation=logit",
        "head.use=cbm",
        "filters.0.keep=7",
        "filters=[{use: outliers}]",
    ]
    recipe = load_recipe("quickstart", overrides[::order])
    assert (recipe.head.activation, recipe.filters[0].keep) == ("logit", 7)


def test_every_mistake_is_reported_at_once_with_the_nearest_name():
    mistakes = ["segmenter.treshold=1", "head.use=cen", "sede=1", "concepts.labelling=own_clas"]
    with pytest.raises(AcemError) as error:
        load_recipe("quickstart", [*mistakes, "clusterer.k=0", "dataset={use: folder, path: gone}"])
    lines = dict(line.strip().split(": ", 1) for line in str(error.value).splitlines()[1:])
    assert "'threshold'" in lines["segmenter.treshold"]
    assert "'cem'" in lines["head"]
    assert "'seed'" in lines["sede"]
    assert "Did you mean 'own_class'" in lines["concepts.labelling"]
    assert "greater than" in lines["clusterer.k"]
    assert "does not exist" in lines["dataset.path"]


def test_paths_start_from_the_file_that_states_them(tmp_path, monkeypatch):
    for folder in ("recipes/photos", "photos", "home/my #1 pics", "recipes/2024"):
        (tmp_path / folder).mkdir(parents=True)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("USERPROFILE", str(tmp_path / "home"))
    write("recipes/a.yaml", "dataset: {use: folder, path: photos}")
    child = write("b.yaml", "extends: recipes/a.yaml")
    assert load_recipe(child).dataset.path == tmp_path / "recipes/photos"
    assert load_recipe(child, ["dataset.path=photos"]).dataset.path == tmp_path / "photos"
    home = load_recipe(child, ["dataset.path=~/my #1 pics"])
    assert home.dataset.path == tmp_path / "home/my #1 pics"
    year = write("recipes/c.yaml", "dataset: {use: folder, path: 2024}")
    assert load_recipe(year).dataset.path == tmp_path / "recipes/2024"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_recipes_as_people_type_them(encoding):
    text = MINIMAL + "training: {learning_rate: 1e-3, balance: no}\n"
    text += "tracking: {run_name: 007, tags: {v: 1.10, où: no, day: 2026-01-02, ok: true}}\n"
    recipe = load_recipe(write("r.yaml", text.replace("\n", "\r\n").encode(encoding)))
    assert (recipe.training.learning_rate, recipe.training.balance) == (0.001, False)
    assert recipe.tracking.run_name == "007"
    assert recipe.tracking.tags == {"v": "1.10", "où": "no", "day": "2026-01-02", "ok": "true"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MINIMAL + "seed: 1\nseed: 2\n", r"line 3: the key 'seed' appears twice"),
        (MINIMAL + "head:\n\tuse: cem\n", r"line 3: found a tab"),
        (MINIMAL + "seed: !!python/object/apply:os.getpid []", r"line 2: .*without YAML tags"),
        ("- a list", "a recipe is a mapping"),
        ("extends: r.yaml", "circle"),
        ("extends: quikstart", "Did you mean 'quickstart'"),
        (MINIMAL + "blackbox: {use: cem}", "blackbox: 'cem' has concepts"),
        (MINIMAL + "training: {learning_rate: .nan}", "training.learning_rate"),
        (b"tracking: {run_name: caf\xe9}", "not UTF-8"),
    ],
)
def test_bad_recipes_name_the_cause(text, message):
    with pytest.raises(AcemError, match=message):
        load_recipe(write("r.yaml", text))


@given(
    name=st.text(min_size=1, max_size=12),
    tags=st.dictionaries(st.text(max_size=6), st.text(max_size=8), max_size=3),
    rate=st.floats(1e-9, 1e3),
    head=st.sampled_from(["cem", "cbm", "hybrid", "grounded", "blackbox"]),
    count=st.integers(1, 999) | st.just("auto"),
)
def test_a_filled_recipe_reads_back_the_same(name, tags, rate, head, count):
    overrides = {"tracking.run_name": name, "tracking.tags": tags, "training.learning_rate": rate}
    recipe = load_recipe("quickstart", overrides | {"head.use": head, "concepts.count": count})
    assert load_recipe(write("filled.yaml", recipe.to_yaml())).filled() == recipe.filled()


@pytest.mark.parametrize("name", [e.name for e in installed().recipes if e.name != "defaults"])
def test_every_bundled_recipe_is_valid(name, cli):
    path = [] if name == "quickstart" else ["dataset.path=."]
    assert cli("validate", name, *path).returncode == 0


def test_the_schema_accepts_recipes_and_refuses_typos(cli):
    import jsonschema

    schema = json.loads(cli("schema").stdout)
    jsonschema.validate(load_recipe("quickstart").filled(), schema)
    jsonschema.validate({"extends": "photos", "images": {"size": 448}}, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"segmenter": {"use": "slic", "cells": [2]}}, schema)


def test_the_reference_page_is_current():
    page = Path(__file__).parents[2] / "docs/options.md"
    assert page.read_text("utf-8") == reference(installed()), "Run `make docs`."

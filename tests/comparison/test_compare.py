import csv
import shutil
from dataclasses import replace
from pathlib import Path
from statistics import mean, stdev

import numpy as np
import pytest
import yaml
from safetensors.torch import load_file, save_file

import acem_core
from acem_core import AcemError
from acem_core.api import Data, Split
from acem_core.comparison import study
from acem_core.comparison.plan import plan
from acem_core.data.checks import CheckedData
from tests import toys

PAIRS = {"use": "digits_add", "train_pairs": 200, "val_pairs": 40, "test_pairs": 40}


def test_variants_and_values_multiply_and_repeats_are_left_out(recipe):
    recipe["variants"] = {
        "a": {"head.use": "cem"},
        "b": {"head.use": "blackbox"},
        "c": {"head": {"use": "cem"}},
    }
    found = plan([recipe], ["encoder.channels=[4,4],[8]", "seed=5"], 2, (), True, ())
    assert [each.name for each in found] == [
        "a encoder.channels=[4,4]",
        "a encoder.channels=[4,4] (random concepts)",
        "a encoder.channels=[8]",
        "a encoder.channels=[8] (random concepts)",
        "b encoder.channels=[4,4]",
        "b encoder.channels=[8]",
    ]
    assert [(r.seed, r.encoder.channels) for r in found[0].recipes] == [(5, [4, 4]), (6, [4, 4])]


def test_a_mistake_in_any_candidate_stops_all_before_they_start(recipe):
    with pytest.raises(AcemError, match="Did you mean 'cbm'"):
        acem_core.compare(recipe, {"head.use": ["cem", "cbmm"]})
    assert not Path("runs").exists()


def test_it_resumes_nests_and_tabulates(recipe, store, cli, monkeypatch):
    recipe |= {"dataset": PAIRS, "tracking": {"enabled": True}, "training": {"epochs": 2}}
    recipe["variants"] = {"=A_&|": {"head.use": "cem"}, "box": {"head.use": "blackbox"}}
    Path("r.yaml").write_text(yaml.safe_dump(recipe))
    execute, started = study.execute, []

    def interrupted(recipe, *arguments, **options):
        started.append(recipe.tracking.run_name)
        if len(started) == 3:
            raise KeyboardInterrupt
        return execute(recipe, *arguments, **options)

    monkeypatch.setattr(study, "execute", interrupted)
    assert cli("compare", "r.yaml", "--seeds", 2).returncode == 130
    result = cli("compare", "r.yaml", "--seeds", 2)
    assert len(started) == 5

    (folder,) = Path("runs").iterdir()
    rows = list(csv.DictReader((folder / "runs.csv").read_text().splitlines()))
    scores = {}
    for row in rows:
        scores.setdefault(row["name"], []).append(float(row["val/accuracy"]))
    assert set(scores) == {"'=A_&|", "box"}
    assert [mean(s) for s in scores.values()] == sorted(map(mean, scores.values()), reverse=True)
    assert f"{mean(scores['box']):.3f} ± {stdev(scores['box']):.3f}" in result.stdout
    assert "recurring" in result.stdout
    assert "cluster F1" in result.stdout
    assert r"=A\_\&\|" in (folder / "table.md").read_text("utf-8")
    assert r"=A\_\&" in (folder / "table.tex").read_text("utf-8")
    (parent,) = store.search_runs(["1"], "run_name = 'compare r'")
    children = store.search_runs(["1"], f"tags.mlflow.parentRunId = '{parent.info.run_id}'")
    assert [run.info.status for run in [parent, *children]] == ["FINISHED"] * 5
    assert "accuracy_cas.png" in [each.path for each in store.list_artifacts(parent.info.run_id)]


def test_runs_on_data_that_has_since_changed_are_marked(recipe, toy_folder, store):
    photos = shutil.copytree(toy_folder, Path("photos").resolve())
    recipe |= {"tracking": {"enabled": True}, "head": {"use": "blackbox"}}

    def compare():
        (result,) = acem_core.compare(recipe, {"dataset.path": photos}).results
        return result.runs[0].record.run_id

    def marked(*ids):
        return [store.get_run(id).info.run_name.endswith(" (superseded)") for id in ids]

    first = compare()
    aside = shutil.move(photos / "leaf/000.png", "aside.png")
    second = compare()
    assert marked(first, second) == [True, False]
    shutil.move(aside, photos / "leaf/000.png")
    assert compare() == first
    assert marked(first, second) == [False, True]


@pytest.mark.parametrize("trained", [False, True])
def test_weights_that_were_overwritten_are_not_mistaken_for_the_old(recipe, trained):
    weights = toys.write_weights(Path("own.safetensors"))
    recipe |= toys.frozen(weights) | {"head": {"use": "blackbox"}, "training": {"epochs": 2}}

    def confidence():
        (result,) = acem_core.compare(recipe, {"encoder.frozen": not trained}).results
        return result.runs[0].test["confidence"].tolist()

    before = confidence()
    save_file(
        {name: -each if each.ndim == 4 else each for name, each in load_file(weights).items()},
        weights,
    )
    assert confidence() != before


def test_every_annotation_tells_data_apart():
    split = Split([], np.zeros(0, int))
    plain = Data(("a", "b"), split, split, split)
    changes = [{"concept_names": ("x",)}, {"part_names": ("x",)}, {"concepts_per_image": False}, {}]
    changes += [{"test": replace(split, **{k: np.ones(1)})} for k in ("concepts", "boxes", "parts")]
    assert len({CheckedData(replace(plain, **each), {}).annotations() for each in changes}) == 7


def test_the_control_for_annotated_concepts_has_as_many(recipe):
    recipe |= {"dataset": PAIRS, "concepts": {"source": "annotated"}}
    _, control = plan([recipe], (), 1, (), True, ())
    assert control.recipes[0].concepts.count == 12


def test_a_failing_candidate_costs_the_others_nothing(recipe):
    done = acem_core.compare(recipe | {"head": {"use": "cem"}}, {"concepts.count": [99, 3]})
    assert [result.name for result in done.results] == ["concepts.count=3"]
    assert list(done.failures) == ["concepts.count=99, seed 0"]


def test_discovered_concepts_recur_and_the_control_discovers_none(recipe):
    done = acem_core.compare(recipe, {"head.use": "cbm"}, seeds=2, control=True)
    means = {result.name: result.means for result in done.results}
    assert means["recipe"]["concepts/recurring"] == 1
    assert "clusters/kept" not in means["recipe (random concepts)"]

import base64
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from PIL import Image
from playwright.sync_api import expect

import acem_core
from acem_core.model.concepts import Concepts
from acem_core.report import content
from acem_core.report.page import render
from acem_core.runs.record import DroppedCluster, Run
from acem_core.tracking.artifacts import gather
from tests import toys
from tests.browsing import AWKWARD_NAME, MARKUP


def data_of(page):
    found = re.search(r'id="content">(.*?)</script>', page.decode(), re.DOTALL)
    return json.loads(found[1])


def framed(page, report):
    """As the MLflow UI shows an HTML artifact: a blob, in a frame that only allows scripts."""
    page.set_content('<iframe sandbox="allow-scripts" width="1300" height="850"></iframe>')
    page.evaluate(
        "html => { document.querySelector('iframe').src = "
        "URL.createObjectURL(new Blob([html], {type: 'text/html'})) }",
        report.decode(),
    )
    return page.frame_locator("iframe")


def open_tab(frame, name):
    frame.get_by_role("navigation").get_by_role("button", name=name).click()


def test_it_works_offline_in_a_sandboxed_frame_and_names_stay_text(marked_run, page, cli):
    marked_run.model.concepts.rename(0, AWKWARD_NAME)
    assert cli("report", marked_run.folder).returncode == 0
    fetched = []
    page.on("request", lambda request: fetched.append(request.url.partition(":")[0]))
    frame = framed(page, (marked_run.folder / "report.html").read_bytes())
    expect(frame.locator(".headline").first).to_contain_text("83.3%")
    expect(frame.locator("#examples g[data-mark]")).to_have_count(2)
    open_tab(frame, "Concepts")
    frame.get_by_role("searchbox").fill("赤")
    expect(frame.locator("#gallery .name")).to_have_text([f"{AWKWARD_NAME} #0"])
    expect(frame.locator("#gallery img")).to_have_js_property("naturalHeight", 112)
    open_tab(frame, "Classes")
    expect(frame.locator(".profile h3").first).to_have_text(f"{MARKUP} 5 of 6 test images right")
    open_tab(frame, "Mistakes")
    expect(frame.locator("#mistakes .picker button")).to_have_count(3)
    frame.get_by_role("button", name=f"{MARKUP}, predicted as rose").click()
    expect(frame.locator("#mistakes")).to_contain_text(f"Why not “{MARKUP}”?")
    expect(frame.locator("#confusion .miss")).to_have_count(3)
    for name in ("Black box", "Interventions", "Dropped"):
        open_tab(frame, name)
    expect(frame.locator("#injected, img[src=x]")).to_have_count(0)
    assert set(fetched) <= {"blob", "data"}


def test_it_is_rebuilt_after_the_data_and_the_cache_have_gone(recipe, toy_folder, cli, monkeypatch):
    recipe["dataset"]["path"] = shutil.copytree(toy_folder, "data")
    report = acem_core.run(recipe, out="run").folder / "report.html"
    original = report.read_bytes()
    report.unlink()
    shutil.rmtree("data")
    monkeypatch.setenv("ACEM_CACHE_DIR", "empty")
    assert cli("report", Path("run").rename("moved")).returncode == 0
    assert Path("moved/report.html").read_bytes() == original
    assert len(data_of(original)["photos"]) >= 6
    assert "not a run folder" in cli("report", "nowhere").stderr


def test_it_shows_where_the_users_own_classifier_disagrees(recipe, page, tmp_path):
    """An untrained classifier, so there is much to disagree about."""
    own = toys.frozen(toys.write_weights(tmp_path / "own.safetensors", classes=3))
    run = acem_core.run(recipe | own, ["blackbox.use=classifier"], out="run")
    differ = np.flatnonzero(run.test["predicted"] != run.test["blackbox"])
    assert 0 < len(run.cases.disagreements) == min(len(differ), 12)
    for case in run.cases.disagreements:
        assert case.account.label == run.record.classes[run.test["predicted"][case.row]]
        assert case.account.rival == run.record.classes[run.test["blackbox"][case.row]]
    frame = framed(page, render(run))
    open_tab(frame, "Black box")
    expect(frame.locator("#blackbox h2").first).to_contain_text(f"black box on {len(differ)} of")
    expect(frame.locator("#blackbox")).to_contain_text("Your own network's classifier")
    expect(frame.locator("#disagreements footer")).to_contain_text("not the black box")


def test_a_black_box_has_a_report_without_concepts(recipe, page):
    frame = framed(page, render(acem_core.run(recipe, ["head.use=blackbox"], out="run")))
    expect(frame.locator("#tabs button")).to_have_text(["Summary", "Mistakes", "Black box"])
    open_tab(frame, "Mistakes")
    expect(frame.locator("#confusion .hit")).to_have_count(3)


def test_it_draws_intervention_curves_and_dropped_clusters(marked_run, page):
    record = marked_run.record
    record.interventions = {"counts": [0, 3], "random": [0.6, 0.9], "uncertain": [0.6, 1.0]}
    record.dropped = [DroppedCluster(label="rose", by="outliers", reason=MARKUP, members=2)]
    frame = framed(page, render(marked_run))
    open_tab(frame, "Interventions")
    expect(frame.locator("#curves circle")).to_have_count(4)
    open_tab(frame, "Dropped")
    expect(frame.locator("#dropped .card")).to_have_text(f"From “rose”, 2 segmentsWhy: {MARKUP}")


@pytest.mark.parametrize("with_images", [True, False])
def test_mlflow_gets_the_users_images_only_when_allowed(marked_run, tmp_path, with_images, page):
    (staging := tmp_path / "staging").mkdir()
    marked_run.model.concepts.rename(0, "a late name")
    gather(marked_run, staging, with_images)
    report = (staging / "report.html").read_bytes()
    assert b"a late name" in report
    assert (b"data:image" in report) == (b'"outline":' in report) == with_images
    assert any(staging.rglob("*.jpg")) == with_images
    if with_images:
        assert Image.open(staging / "concepts.jpg").height > 100
    expect(framed(page, report).locator("#examples .prediction")).to_contain_text("Predicted")


def test_it_draws_a_page_at_a_time_of_200_classes_and_1000_concepts(marked_run, page, monkeypatch):
    generator = np.random.default_rng(0)
    rows, ids = 2000, tuple(range(1000))
    labels = np.arange(rows) % 200
    arrays = {
        "labels": labels,
        "predicted": np.where(generator.random(rows) < 0.8, labels, labels[::-1]),
        "blackbox": labels,
        "probabilities": generator.random((rows, 1000), np.float32),
        "contributions": generator.random((rows, 1000), np.float32),
    }
    safetensors.numpy.save_file(arrays, marked_run.folder / "test.safetensors")
    run = Run(marked_run.folder)
    run.record.classes, run.record.concept_ids = [f"class {n}" for n in range(200)], list(ids)
    strip = marked_run.model.concepts.exemplars[0]
    many = Concepts(ids, exemplars=dict.fromkeys(ids, strip))
    monkeypatch.setattr(content, "current_concepts", lambda run: many)
    report = render(run)
    assert len(report) < 1000 * len(base64.b64encode(strip)) / 2
    frame = framed(page, report)
    open_tab(frame, "Concepts")
    frame.get_by_role("button", name="Show more (952 left)").click()
    expect(frame.locator("#gallery .card")).to_have_count(96)
    open_tab(frame, "Classes")
    expect(frame.locator(".profile")).to_have_count(20)
    open_tab(frame, "Mistakes")
    expect(frame.locator("#confusion .hit")).to_have_count(200)

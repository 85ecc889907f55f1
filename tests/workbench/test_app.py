import csv
import io
import json
import re
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path
from urllib.request import Request, urlopen

import pytest

import acem_core
from acem_core.features.extractor import Extractor
from acem_core.runs.record import Run
from acem_core.tracking.pyfunc import save_pyfunc
from acem_core.tracking.store import import_mlflow
from acem_core.workbench.guard import MAX_UPLOAD
from tests import toys
from tests.browsing import FORMULA

NAME = "/api/concepts/0/name"


@pytest.mark.parametrize("changes", [{}, {0: 1, 1: 0}])
def test_cli_python_workbench_and_pyfunc_agree(marked_run, server, cli, tmp_path, changes):
    image, folder = marked_run.test_image(7), marked_run.folder / "model"
    (expected,) = acem_core.load(folder).predict(image, changes)
    settings = [f"--set={id}={value}" for id, value in changes.items()]
    printed = json.loads(cli("predict", folder, image, "--json", *settings).stdout)
    answers = [printed]
    for key in ("7", server.send("/api/uploads", image.read_bytes()).body["image"]):
        answers.append(
            server.send("/api/explain", {"image": key, "changes": changes}).body["account"]
        )
    save_pyfunc(shutil.copytree(folder, tmp_path / "copy" / "model"), tmp_path / "logged")
    pyfunc = import_mlflow().pyfunc.load_model(str(tmp_path / "logged"))
    inputs = [image, image.read_bytes()]
    table = pyfunc.predict({"image": inputs, "interventions": [changes] * 2} if changes else inputs)
    answers += table.to_dict("records")
    assert [answer["label"] for answer in answers] == [expected.label] * 5
    assert [a["probability"] for a in answers] == pytest.approx([expected.probability] * 5, 1e-4)
    assert f"Predicted: {expected.label} (" in cli("explain", folder, image, *settings).stdout


def test_an_intervention_runs_no_backbone(server, monkeypatch):
    first = server.send("/api/explain", {"image": "1"}).body["account"]
    monkeypatch.delattr(Extractor, "embed")
    changes = {first["deciding"][0]["id"]: 0, first["missing"][0]["id"]: 1}
    answer = server.send("/api/explain", {"image": "1", "changes": changes}).body
    assert answer["account"]["label"] != answer["untouched"] == first["label"]


def test_a_name_reaches_the_model_the_report_and_csv_as_text(marked_run, server, cli):
    assert server.send(NAME, {"name": "=cmd()"}).body == {"name": "=cmd()"}
    assert b"=cmd()" in (marked_run.folder / "report.html").read_bytes()
    assert b"=cmd()" in server.send("/report").body
    images = map(marked_run.test_image, range(18))
    text = cli("predict", marked_run.folder, *images, "--csv").stdout
    cells = [cell for row in csv.reader(io.StringIO(text)) for cell in row]
    assert "=cmd()" in text
    assert FORMULA in text
    assert not any(cell.startswith("=") for cell in cells)
    assert "already named" in server.send("/api/concepts/1/name", {"name": "=cmd()"}).body["detail"]


def test_test_images_are_filtered(marked_run, server):
    mistakes = server.send("/api/images?selection=mistakes").body
    assert sorted(row for row, _, _ in mistakes) == [0, 6, 12]
    assert [truth for _, truth, _ in server.send("/api/images?label=2").body] == [2] * 6
    unsure = server.send("/api/images?selection=unsure").body
    assert unsure[0][0] == marked_run.test["confidence"].argmin()


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "other.example"},
        {"host": "localhost.other.example:80"},
        {"origin": "http://other.example"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
        {"sec-fetch-site": "same-site"},
    ],
)
def test_other_sites_can_neither_read_nor_write(marked_run, server, headers):
    assert server.send("/images/0", headers=headers).status == 403
    assert server.send(NAME, {"name": "theirs"}, headers).status == 403
    assert (marked_run.folder / "model" / "names.json").read_text() == "{}"


def test_a_plain_form_cannot_write_and_no_page_can_frame_it(server):
    assert server.send(NAME, {"name": "theirs"}, {"x-acem": None}).status == 403
    for path in ("/", "/report"):
        assert "frame-ancestors 'none'" in server.send(path).headers["content-security-policy"]
    assert server.send("/", headers={"host": "localhost:9000"}).status == 200


def test_it_serves_no_file_by_name(server):
    assert server.send("/images/17").headers["content-type"] == "image/jpeg"
    paths = ["/run.json", "/../run.json", "/images/..%2Frun.json", "/images/18", "/images/-1"]
    for path in [*paths, "/exemplars/99", "/docs", "/openapi.json"]:
        assert server.send(path).status in (400, 404), path


def test_a_test_image_that_has_changed_is_not_served(marked_run, serving, tmp_path):
    swapped = shutil.copy(marked_run.test_image(1), tmp_path / "swapped.png")
    marked_run.record.test_files[0] = str(swapped), marked_run.record.test_files[0][1]
    marked_run.set_run_id("saves the record")
    with serving(marked_run.folder) as server:
        assert "moved or changed" in server.send("/images/0").body["detail"]


def test_uploads_are_limited_and_must_be_images(server):
    assert server.send("/api/uploads", b"", {"content-length": str(MAX_UPLOAD + 1)}).status == 413
    assert server.send("/api/uploads", b"", {"transfer-encoding": "chunked"}).status == 411
    assert "Cannot read that file" in server.send("/api/uploads", b"<svg/>").body["detail"]


def test_a_port_in_use_is_a_message(marked_run, server, cli):
    refused = cli("serve", marked_run.folder, "--port", server.port)
    assert refused.returncode == 2
    assert f"Cannot listen on port {server.port}" in refused.stderr


def test_a_name_given_during_a_refit_reaches_the_new_run(server, monkeypatch):
    trained, named = threading.Event(), threading.Event()

    def slow(*arguments):
        child = acem_core.refit(*arguments)
        trained.set()
        named.wait(60)
        return child

    monkeypatch.setattr("acem_core.workbench.refitting.refit", slow)
    server.send("/api/refit", {"drop": [1]})
    assert trained.wait(120)
    server.send(NAME, {"name": "Just in time"})
    named.set()
    while (status := server.send("/api/refit").body)["state"] == "running":
        time.sleep(0.05)
    assert status["state"] == "done"
    child = Run(Path(server.send("/api/run").body["folder"]))
    assert child.record.refit.dropped == [1]
    assert child.model.concepts.given[0] == "Just in time"
    assert "Just in time" in (child.folder / "report.html").read_text("utf-8")


ENDLESS_REFIT = """
import torch
from acem_core.cli import main
from acem_core.workbench import refitting

def refit(*_):
    print("refitting", flush=True)
    while True:
        torch.ones(200, 200) @ torch.ones(200, 200)

refitting.refit = refit
main()
"""


def test_stopping_the_server_during_a_refit_is_no_crash(marked_run):
    command = [
        sys.executable,
        "-Xutf8",
        "-c",
        ENDLESS_REFIT,
        "serve",
        marked_run.folder,
        "--port=0",
    ]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as process:
        try:
            url = re.search(r"http://\S+", process.stdout.readline())[0]
            headers = {"x-acem": "1", "content-type": "application/json"}
            urlopen(Request(f"{url}/api/refit", b'{"drop": [1]}', headers)).close()
            assert process.stdout.readline() == "refitting\n"
        finally:
            process.terminate()
        assert "stopped before it finished" in process.communicate()[1]
    assert process.returncode == 130


def test_data_that_has_moved_can_be_shown_and_refitted(toy_folder, serving, tmp_path):
    photos = shutil.copytree(toy_folder, tmp_path / "photos")
    run = acem_core.run(toys.toy_recipe(photos), out="run")
    with serving(run.folder) as server:
        picture = server.send("/images/3").body
        moved = photos.rename(tmp_path / "moved")
        assert "dataset.path=" in server.send("/images/3").body["detail"]
    with serving(run.folder, [f"dataset.path={moved}"]) as server:
        assert server.send("/images/3").body == picture
        server.send("/api/refit", {"drop": [1]})
        while (status := server.send("/api/refit").body)["state"] == "running":
            time.sleep(0.05)
        assert status["state"] == "done"
        assert server.send("/images/3").body == picture


def test_a_run_that_is_moved_while_served_is_named_as_gone(marked_run, server, tmp_path):
    marked_run.folder.rename(tmp_path / "elsewhere")
    assert "is gone" in server.send(NAME, {"name": "tail"}).body["detail"]
    assert not marked_run.folder.exists()


@pytest.mark.parametrize("name", ["7", "Concept 2", "1,5", "1, 5, 8"])
def test_a_name_cannot_look_like_ids(server, name):
    assert "cannot look like ids" in server.send(NAME, {"name": name}).body["detail"]


def test_one_concept_cannot_be_set_to_two_values(marked_run):
    model, image = marked_run.model, marked_run.test_image(0)
    model.concepts.rename(0, "tail")
    assert model.predict(image, {0: 1, "tail": 1})[0].concepts[0].probability == 1
    with pytest.raises(acem_core.AcemError, match="set twice"):
        model.predict(image, {0: 0, "tail": 1})

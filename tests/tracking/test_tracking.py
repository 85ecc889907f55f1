import base64
import json
import os
import sys
from pathlib import Path

import pytest
import requests

import acem_core
from acem_core import AcemError
from acem_core.runs import pipeline
from acem_core.runs.record import Run
from acem_core.tracking.store import import_mlflow
from tests.servers import free_port, kill, serving
from tests.toys import acem

TRACKED = {"tracking.enabled": True}


def artifacts(client, run_id, folder=None):
    found = []
    for each in client.list_artifacts(run_id, folder):
        found += artifacts(client, run_id, each.path) if each.is_dir else [each.path]
    return found


def test_what_a_run_logs(recipe, store):
    tracking = {"enabled": True, "experiment": "toys", "run_name": "first", "tags": {"k=5": "a"}}
    run = acem_core.run(recipe, {"tracking": tracking, "head.use": "cem"})
    logged = store.get_run(run.record.run_id)
    assert (logged.info.status, logged.info.run_name) == ("FINISHED", "first")
    assert store.get_experiment(logged.info.experiment_id).name == "toys"
    params = {"head.use": "cem", "head.randint": "0.25", "filters.outliers.min_members": "2"}
    assert logged.data.params.items() >= params.items()
    assert logged.data.metrics.items() >= run.metrics.items()
    tags = {"k_5": "a", "plugin.acem-core": acem_core.__version__}
    assert logged.data.tags.items() >= (tags | {"data.fingerprint": run.record.fingerprint}).items()
    losses = store.get_metric_history(run.record.run_id, "curve/head_val_loss")
    assert [m.value for m in losses] == [epoch["val/loss"] for epoch in run.record.curves["head"]]
    files = artifacts(store, run.record.run_id)
    assert {"concepts/0.jpg", "report.html", "recipe.yaml", "model/MLmodel"} <= set(files)
    assert not [name for name in files if name.endswith((".pkl", ".pickle", ".pt"))]


def test_a_failed_run_is_marked(recipe, store):
    with pytest.raises(AcemError):
        acem_core.run(recipe, TRACKED | {"concepts.count": 99, "head.use": "cem"})
    (logged,) = store.search_runs(["1"])
    assert logged.info.status == "FAILED"
    assert "concepts.count is 99" in logged.data.tags["acem.error"]


def test_telemetry_is_off_before_mlflow_loads():
    import subprocess

    code = "from acem_core.tracking.store import import_mlflow; import_mlflow()\n"
    code += "import mlflow.telemetry.utils as utils; print(utils.is_telemetry_disabled())"
    env = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
    assert subprocess.check_output([sys.executable, "-c", code], env=env).strip() == b"True"


def test_the_logged_model_loads_and_serves(recipe, store, toy_folder, cli):
    run = acem_core.run(recipe, TRACKED)
    uri, image = f"runs:/{run.record.run_id}/model", toy_folder / "rose/001.png"
    expected = run.model.predict(image, {0: 0})[0].to_json()
    assert json.loads(cli("predict", uri, image, "--set", "0=0", "--json").stdout) == expected
    predict = import_mlflow().pyfunc.load_model(uri).predict
    table = predict({"image": [image, b"junk"], "interventions": [{0: 0}, None]})
    assert table["concepts"][0] == expected["concepts"]
    assert "not a JPEG" in table["error"][1]
    table = predict({"image": [image] * 3, "interventions": ['{"0": 0}', "", float("nan")]})
    scores = [expected["score"], *[run.model.predict(image)[0].score] * 2]
    assert table["score"].tolist() == pytest.approx(scores)
    for changes in (["0=1"], [["0=1"]], [[{"0": 1}]], [0], [{"0": None}], [{"0": 1}] * 2):
        with pytest.raises(import_mlflow().MlflowException, match=r"(?i)interventions|from 0 to 1"):
            predict({"image": [image], "interventions": changes})

    port = free_port()
    command = [sys.executable, "-m", "mlflow", "models", "serve", "-m", uri, "-p", port]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with serving([*command, "--env-manager", "local"], port, {"PATH": path}):
        row = {"image": base64.b64encode(image.read_bytes()).decode(), "interventions": {"0": 0}}
        url = f"http://127.0.0.1:{port}/invocations"
        (served,) = requests.post(url, json={"dataframe_records": [row]}).json()["predictions"]
        assert served["label"] == expected["label"]
        assert served["score"] == pytest.approx(expected["score"], abs=1e-4)
        own_file = requests.post(url, json={"dataframe_records": [{"image": str(image)}]})
        assert own_file.status_code == 400


def test_a_server_that_is_down_is_reported_before_the_work(recipe_file, empty_cache):
    uri = f"http://ada:s3cr%40t@127.0.0.1:{free_port()}"
    result = acem("run", recipe_file, "tracking.enabled=true", env={"MLFLOW_TRACKING_URI": uri})
    assert result.returncode == 2
    assert "Start the server" in result.stderr
    assert "s3cr" not in result.stderr + result.stdout
    assert not empty_cache.exists()


def test_a_server_that_dies_costs_no_result_and_gets_no_photo(
    recipe_file, store, cli, monkeypatch, tmp_path
):
    port = free_port()
    command = [sys.executable, "-m", "mlflow", "server", "--port", port, "--workers", 1]
    command += ["--backend-store-uri", store.tracking_uri, "--artifacts-destination", "received"]
    quiet = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://ada:s3cret@127.0.0.1:{port}")
    with serving(command, port, quiet) as server, monkeypatch.context() as patch:
        score = pipeline.score
        patch.setattr(pipeline, "score", lambda *given: kill(server) or score(*given))
        result = cli("run", recipe_file, "tracking.enabled=true", "--out", "run")
    assert result.returncode == 0
    assert "acem log run" in result.stderr
    run = Run(Path("run"))
    with serving(command, port, quiet):
        sent = cli("log", "run")
        received = [path for path in Path("received").rglob("*") if path.is_file()]
        allowed = acem_core.run(recipe_file, TRACKED | {"tracking.upload_images": True})
    logged = store.get_run(run.record.run_id)
    assert (logged.info.status, logged.data.metrics["test/accuracy"]) == ("FINISHED", 1)
    assert {"report.html", "weights.safetensors"} <= {path.name for path in received}
    for path in received:
        assert path.suffix not in (".jpg", ".png")
        assert b"data:image/jpeg" not in path.read_bytes()
    assert list(Path("received").rglob(f"{allowed.record.run_id}/artifacts/concepts/0.jpg"))
    assert "s3cret" not in result.stdout + result.stderr + sent.stdout + sent.stderr
    assert not [p for p in tmp_path.rglob("*") if p.is_file() and b"s3cret" in p.read_bytes()]

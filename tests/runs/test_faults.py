import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import acem_core
from acem_core.runs.record import Run
from tests.runs.test_running import figures
from tests.toys import acem, frozen, toy_recipe

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")

# Runs the command again and again in forks of one process, which saves importing torch each time.
# Each fork signals itself on the given call of the given function; the last is left alone.
STOPPING = """
import importlib, json, os, signal, sys
import torch._dynamo, sklearn.cluster, mlflow
import acem_core.runs.running, acem_core.heads.training as training
from acem_core.cli import main

training.CHECKPOINT_SECONDS = 0
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts without it.
stops, sys.argv[1:] = json.loads(sys.argv[1]), sys.argv[2:]
for stop in [*stops, None]:
    if child := os.fork():
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        print("ended", code, os.path.exists("run"), flush=True)
        continue
    if stop:
        module, name, call, number = stop
        *owners, name = name.split(".")
        owner = importlib.import_module("acem_core." + module)
        owner = getattr(owner, owners[0]) if owners else owner
        real, calls = getattr(owner, name), []

        def stopping(*arguments, **options):
            calls.append(1)
            if len(calls) == call:
                os.kill(os.getpid(), number)
            return real(*arguments, **options)

        setattr(owner, name, stopping)
    main()
"""


@posix
def test_a_run_stopped_in_every_stage_resumes_to_the_same_result(recipe, store, tmp_path):
    recipe |= {"head": {"use": "cem"}, "tracking": {"enabled": True}}
    Path("r.yaml").write_text(yaml.safe_dump(recipe))
    stops = [
        ("features.shards", "write_shard", 2, signal.SIGKILL),
        ("heads.training", "Training.step", 30, signal.SIGINT),  # The black box.
        ("heads.training", "Training.step", 20, signal.SIGKILL),
        ("runs.workspace", "discover", 1, signal.SIGKILL),
        ("runs.supervision", "label", 2, signal.SIGTERM),
        ("heads.training", "Training.step", 45, signal.SIGKILL),  # The head.
        ("runs.pipeline", "score", 1, signal.SIGINT),
        ("model.saving", "write_json", 1, signal.SIGKILL),
    ]
    command = [sys.executable, "-c", STOPPING, json.dumps(stops), "run", "r.yaml", "--out", "run"]
    env = os.environ | {"ACEM_CACHE_DIR": str(tmp_path / "stopped")}
    result = subprocess.run(command, capture_output=True, text=True, env=env, timeout=600)
    endings = [line for line in result.stdout.splitlines() if line.startswith("ended")]
    expected = [f"ended {-9 if stop[3] == signal.SIGKILL else 130} False" for stop in stops]
    assert endings == [*expected, "ended 0 True"], result.stderr
    assert "Traceback" not in result.stderr
    assert result.stderr.count("Resuming training after epoch 5.") == 2
    statuses = [run.info.status for run in store.search_runs(["1"])]
    assert statuses == ["FINISHED"] + ["KILLED"] * len(stops)

    undisturbed = acem_core.run("r.yaml", ["tracking.enabled=false"])
    assert figures(Run(Path("run"))) == figures(undisturbed)
    assert Run(Path("run")).record.curves == undisturbed.record.curves
    assert not list(tmp_path.glob(".run.*"))


@posix
@pytest.mark.parametrize("warm", [False, True], ids=["in the cache", "in the run folder"])
def test_a_full_disk_leaves_nothing_half_written(recipe_file, toy_run, cli, warm, request):
    import resource

    if not warm:
        request.getfixturevalue("empty_cache")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, before[1]))
    try:
        result = cli("run", recipe_file, "--out", "out/run")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert result.returncode == 2
    assert "Cannot write" in result.stderr
    assert not list(Path().glob("out/run")) + list(Path().rglob("*.partial"))
    assert figures(acem_core.run(recipe_file, out="out/run")) == figures(toy_run)


@pytest.mark.parametrize(
    "damage",
    [lambda b: b[:20], lambda b: b[:-40] + bytes(255 - x for x in b[-40:])],
    ids=["cut", "flipped"],
)
def test_damaged_cache_entries_are_computed_again(recipe, empty_cache, damage):
    first = acem_core.run(recipe)
    files = list(empty_cache.rglob("*.safetensors"))
    assert len(files) > 8
    for file in files:
        file.write_bytes(damage(file.read_bytes()))
    assert figures(acem_core.run(recipe)) == figures(first)


def test_an_image_edited_in_place_is_embedded_again(toy_folder, weights, tmp_path):
    root = shutil.copytree(toy_folder, tmp_path / "data")
    first = acem_core.run(toy_recipe(root), frozen(weights))
    image, status = root / "rose/000.png", (root / "rose/000.png").stat()
    from PIL import Image

    Image.open(image).rotate(90).save(image)
    os.utime(image, ns=(status.st_atime_ns, status.st_mtime_ns))
    second = acem_core.run(toy_recipe(root), frozen(weights))
    assert second.metrics["data/embedded"] == 1
    assert second.record.fingerprint != first.record.fingerprint


def test_two_runs_share_a_new_cache_and_a_new_store(recipe_file, toy_run, empty_cache):
    from concurrent.futures import ThreadPoolExecutor

    from acem_core.tracking.store import import_mlflow

    def run(out):
        return acem("run", recipe_file, "tracking.enabled=true", "--out", out)

    with ThreadPoolExecutor() as pool:
        assert [result.returncode for result in pool.map(run, "ab")] == [0, 0]
    assert figures(Run(Path("a"))) == figures(Run(Path("b"))) == figures(toy_run)
    runs = (
        import_mlflow().MlflowClient(f"sqlite:///{Path('mlflow.db').resolve()}").search_runs(["1"])
    )
    assert [each.info.status for each in runs] == ["FINISHED"] * 2

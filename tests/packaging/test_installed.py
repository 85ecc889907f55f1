"""ACEM as users get it: installed with pip into an empty environment, outside the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from acem_core.components.kinds import KINDS
from tests.toys import write_toys

ROOT = Path(__file__).parents[2]
SMALL = ["dataset.train_pairs=400", "dataset.val_pairs=60", "dataset.test_pairs=60"]


class Environment:
    def __init__(self, root):
        self.root = root
        venv.create(root / "env", with_pip=True)

    def __call__(self, program, *arguments, check=True):
        path = shutil.which(
            program, path=self.root / "env" / ("Scripts" if os.name == "nt" else "bin")
        )
        variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        result = subprocess.run(
            [path, *map(str, arguments)], capture_output=True, text=True, env=variables
        )
        assert not check or result.returncode == 0, result.stdout + result.stderr
        return result

    def install(self, *arguments):
        self("pip", "install", "--quiet", "--no-compile", *arguments)

    def metrics(self, recipe, *overrides):
        out = Path(f"run-{len(list(Path().glob('run-*')))}")
        self("acem", "run", recipe, *overrides, "tracking.enabled=false", "--out", out)
        return json.loads((out / "metrics.json").read_text())


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A git repository with the working tree's files, ignored ones left out."""
    copy = tmp_path_factory.mktemp("source")
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for step in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "Copy"]):
        subprocess.run(["git", *step], cwd=copy, check=True)
    return copy


@pytest.fixture(scope="module")
def from_git(source, tmp_path_factory):
    environment = Environment(tmp_path_factory.mktemp("installed"))
    environment.install(f"git+{source.as_uri()}")
    yield environment
    shutil.rmtree(environment.root)


@pytest.fixture(scope="module")
def from_wheel(from_git, source):
    """The same environment, with a wheel that was built from the source archive."""
    build = [sys.executable, "-m", "build", "--outdir", from_git.root, source]
    subprocess.run(build, check=True, capture_output=True)
    from_git.install("--force-reinstall", "--no-deps", *from_git.root.glob("*.whl"))
    return from_git


def test_photos_runs_after_installing_from_git(from_git, tmp_path):
    photos = write_toys(tmp_path / "my photos", 14)
    assert (
        from_git.metrics("photos", f"dataset.path={photos}", "evaluation.sample=2")["test/accuracy"]
        > 0.7
    )


def test_the_quickstart_runs_from_the_wheel_offline(from_wheel, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    output = from_wheel("acem", "run", "quickstart", "--out", "run").stdout
    assert "mlflow ui" in output
    assert Path("mlflow.db").is_file()
    metrics = json.loads(Path("run/metrics.json").read_text())
    assert metrics["test/accuracy"] > 0.97
    assert metrics["concepts/matched_f1"] > 0.95


def test_tcav_says_what_to_install_and_then_works(from_wheel, source):
    recipe = ["quickstart", *SMALL, "filters=[{use: tcav, alpha: 0.5}]", "head.use=cem"]
    missing = from_wheel("acem", "validate", *recipe, check=False)
    assert missing.returncode == 2
    assert "pip install ./plugins/acem-tcav" in missing.stderr
    from_wheel.install(source / "plugins/acem-tcav")
    metrics = from_wheel.metrics(*recipe)
    assert metrics["clusters/kept"] > 0 < metrics["clusters/dropped"]
    assert "cub-tcav" in from_wheel("acem", "recipes").stdout


def test_scaffolded_plugins_install_pass_their_tests_and_run(from_wheel):
    for kind in KINDS:
        from_wheel("acem", "new-plugin", f"acem-my-{kind}", "--kind", kind)
    from_wheel.install("pytest", *(f"./acem-my-{kind}" for kind in KINDS))
    assert (
        f"{2 * len(KINDS)} passed"
        in from_wheel("pytest", "-q", *Path().glob("acem-my-*/tests")).stdout
    )
    # One process for all seven recipes saves importing torch for each.
    script = (
        "import acem_core\n"
        f"for kind in {list(KINDS)}:\n"
        f"    small = [] if kind == 'dataset' else {SMALL}\n"
        "    acem_core.run(f'my-{kind}-demo', [*small, 'tracking.enabled=false'], out=kind)"
    )
    from_wheel("python", "-c", script)
    for kind in KINDS:
        assert f"use: my_{kind}" in Path(kind, "recipe.yaml").read_text()


def test_the_plugin_tutorial(from_wheel):
    """Each code block whose first line names a file is written, and each session is run."""
    page = (ROOT / "docs/plugins.md").read_text("utf-8")
    for name, code in re.findall(r"```\w+\n# (acem-rings/\S+)\n(.*?)```", page, re.DOTALL):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(code)
    (session,) = re.findall(r"```console\n(.*?)```", page, re.DOTALL)
    for line in session.splitlines():
        from_wheel(*line.removeprefix("$ ").split())
    (recipe,) = Path("runs").glob("*/recipe.yaml")
    assert "use: rings" in recipe.read_text()


def test_a_logged_models_own_wheel_is_a_whole_acem(from_wheel, recipe, store, toy_folder):
    import acem_core

    run = acem_core.run(recipe, {"tracking.enabled": True})
    logged = Path(store.download_artifacts(run.record.run_id, "model"))
    (wheel,) = [
        line for line in (logged / "requirements.txt").read_text().split() if "acem" in line
    ]
    from_wheel.install("--force-reinstall", "--no-deps", logged / wheel)
    assert "\trose\t" in from_wheel("acem", "predict", logged, toy_folder / "rose/001.png").stdout

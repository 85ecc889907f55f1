import importlib
import os
import shutil
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import pytest
import torch
import yaml
from hypothesis import HealthCheck, settings

import acem_core
from tests import toys

pytest_plugins = ["tests.browsing"]
settings.register_profile(
    "quick",
    max_examples=30,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"


@pytest.fixture(scope="session", autouse=True)
def _shared_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ACEM_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        patch.delenv("ACEM_CACHE_LIMIT_GB", raising=False)
        yield


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def gpu():
    if not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    return "cuda"


@pytest.fixture(params=["cpu", "gpu"])
def device(request):
    return request.getfixturevalue("gpu") if request.param == "gpu" else "cpu"


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ACEM_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def toy_folder(tmp_path_factory):
    """Shared by all tests: copy it before changing it."""
    return toys.write_toys(tmp_path_factory.mktemp("toys") / "toys")


@pytest.fixture
def recipe(toy_folder):
    return toys.toy_recipe(toy_folder)


@pytest.fixture
def package(tmp_path):
    """Writes files that date from before this process, and imports `own` from them."""

    def write(files):
        root = Path(tempfile.mkdtemp(dir=tmp_path))
        for name, text in files.items():
            (root / name).parent.mkdir(exist_ok=True)
            (root / name).write_text(text)
            os.utime(root / name, (1e9, 1e9))
        sys.modules.pop("own", None)
        sys.path.insert(0, str(root))
        return importlib.import_module("own")

    with patch.object(sys, "path", list(sys.path)):
        yield write
    sys.modules.pop("own", None)


@pytest.fixture
def recipe_file(recipe, tmp_path):
    (tmp_path / "toy.yaml").write_text(yaml.safe_dump(recipe))
    return tmp_path / "toy.yaml"


@pytest.fixture(scope="session")
def toy_run(toy_folder, tmp_path_factory, _shared_cache):
    """A finished run with the default head. Shared by all tests: copy it before changing it."""
    return acem_core.run(toys.toy_recipe(toy_folder), out=tmp_path_factory.mktemp("toy") / "run")


@pytest.fixture(scope="session")
def weights(tmp_path_factory):
    return toys.write_weights(tmp_path_factory.mktemp("weights") / "tiny.safetensors")


@pytest.fixture(scope="session")
def _empty_store(tmp_path_factory):
    """Creating MLflow's tables takes seconds, so it is done once."""
    from acem_core.tracking.store import import_mlflow

    path = tmp_path_factory.mktemp("store") / "mlflow.db"
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(path.parent)
        import_mlflow().MlflowClient(f"sqlite:///{path}").search_experiments()
    return path


@pytest.fixture
def store(_empty_store, tmp_path, monkeypatch):
    """A client of a real, empty SQLite store, which runs log to."""
    from acem_core.tracking.store import import_mlflow

    uri = f"sqlite:///{shutil.copy(_empty_store, tmp_path)}"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    return import_mlflow().MlflowClient(uri)


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run the command in this process, which saves importing torch again."""
    from acem_core.cli import main

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["acem", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(returncode=stopped.value.code, stdout=out, stderr=err)

    return call


@pytest.fixture(scope="session")
def googlenet(tmp_path_factory):
    """torchvision's model with seeded weights, and the file that holds them."""
    path = tmp_path_factory.mktemp("weights") / "googlenet.pth"
    return toys.write_googlenet(path), path


def pytest_collection_modifyitems(items):
    """Installing takes as long as all the rest, so one worker starts on it at once."""
    items.sort(key=lambda item: item.path.parent.name != "packaging")

import os
import secrets
import signal
import tempfile
from pathlib import Path

import pytest
import torch

from acem_core.features import shards
from acem_plugins.segmenters.components import Components
from tests.features.test_features import embed


class Dies(Components):
    """Logs the node of each worker, and kills the first that is halfway through a shard."""

    log: Path

    def segment(self, image):
        import ray

        if ray.is_initialized() and ray.get_runtime_context().get_actor_id():
            mine = self.log / f"{ray.get_runtime_context().get_node_id()}-{os.getpid()}"
            with mine.open("a") as file:
                file.write(".")
            if mine.stat().st_size == 12 and not (self.log / "killed").exists():
                (self.log / "killed").touch()
                os.kill(os.getpid(), signal.SIGKILL)
        return super().segment(image)


@pytest.fixture
def two_nodes(monkeypatch, device):
    # A short path, since Ray's sockets go there.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        # Without this file, Ray's head asks for cloud metadata even with its statistics off.
        Path(scratch, "ray_bootstrap_config.yaml").write_text("max_workers: 1")
        environment = {
            "HOME": scratch,
            "RAY_TMPDIR": scratch,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(16),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Keeps Ray on loopback, on Linux too.
            "PYTHONPATH": str(Path(__file__).parents[2]),
        }
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        import ray  # It reads those variables as it loads.
        from ray.cluster_utils import Cluster

        cluster = Cluster()
        try:
            for _ in range(2):
                cluster.add_node(
                    num_cpus=1, num_gpus=int(device == "cuda"), include_dashboard=False
                )
            assert cluster.address.startswith("127.0.0.1:")
            monkeypatch.setenv("RAY_ADDRESS", cluster.address)
            yield
        finally:
            ray.shutdown()
            cluster.shutdown()


def test_two_nodes_give_the_local_features_although_a_worker_is_killed(
    two_nodes, device, recipe, weights, tmp_path, monkeypatch
):
    monkeypatch.setattr(shards, "shard_size", lambda extractor: 8)
    (tmp_path / "log").mkdir()
    changes = {"segmenter": Dies(log=tmp_path / "log"), "compute.device": device}
    local = embed(recipe, weights, **changes)
    monkeypatch.setenv("ACEM_CACHE_DIR", str(tmp_path / "shared"))
    spread = embed(recipe, weights, **changes, **{"compute.executor": "ray"})
    workers = [path.name.split("-") for path in (tmp_path / "log").glob("*-*")]
    assert (tmp_path / "log/killed").exists()
    assert len({node for node, _ in workers}) == 2
    torch.testing.assert_close(spread.segments, local.segments, atol=2e-3, rtol=0)
    assert torch.equal(spread.masks, local.masks)

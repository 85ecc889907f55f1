import copy
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from acem_core import AcemError
from acem_core.api import load_recipe, pool
from acem_core.features import shards
from acem_core.features.extractor import Extractor
from acem_core.features.parallel import in_threads, ordered
from acem_core.features.preparation import Prepared
from acem_core.features.readout import geometry
from acem_core.features.runtime import Runtime
from acem_core.runs.workspace import SEGMENTS, Workspace
from acem_core.storage.cache import Cache
from tests.toys import frozen


@given(st.integers(1, 6), st.integers(1, 6), st.integers(1, 9), st.integers(1, 9))
def test_pooling_is_the_mean_over_the_masks_pixels_on_a_common_grid(h, w, rows, columns):
    generator = np.random.default_rng(0)
    features, mask = generator.normal(size=(3, h, w)), generator.random((rows, columns)) < 0.5
    mask[0, 0] = True
    fine = features.repeat(rows, 1).repeat(columns, 2)[:, mask.repeat(h, 0).repeat(w, 1)]
    pooled = pool(torch.tensor(features[None]), torch.tensor(mask[None, None]).float())
    np.testing.assert_allclose(pooled[0, 0], fine.mean(1), atol=1e-4)


def test_geometry():
    mask = torch.zeros(4, 10)
    mask[:2, 5:] = 1
    area, centre = geometry(mask)
    assert (float(area), centre.tolist()) == (0.25, pytest.approx([0.75, 0.25]))


def embed(recipe, weights, **changes):
    with Cache() as cache:
        work = Workspace(load_recipe(recipe, frozen(weights) | changes), cache)
        table = work.table("train", SEGMENTS)
        return table.take(np.arange(len(table))[::-1].copy(), masks=True)


def assert_same(first, second):
    for name in ("segments", "whole", "areas", "masks"):
        torch.testing.assert_close(getattr(first, name), getattr(second, name), atol=2e-3, rtol=0)


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(1, 9), st.integers(1, 9)), max_size=3))
def test_masks_of_any_shape_leave_a_worker_unchanged(shapes):
    masks = [np.random.default_rng(0).random(shape) < 0.5 for shape in shapes]
    sent = copy.copy(Prepared(np.zeros((len(masks), 2, 2, 3), np.uint8), masks))
    for received, expected in zip(sent.masks, masks, strict=True):
        assert received is not expected
        np.testing.assert_array_equal(received, expected, strict=True)


def test_spawned_workers_give_the_same_features(recipe, weights, tmp_path, monkeypatch):
    changes = {"images.size": 64}
    threads = embed(recipe, weights, **changes)
    monkeypatch.setenv("ACEM_CACHE_DIR", str(tmp_path / "other"))
    assert_same(embed(recipe, weights, **changes, **{"compute.executor": "processes"}), threads)


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize("readout", ["pooled", "crop"])
def test_a_gpu_gives_the_features_of_the_cpu(recipe, weights, tmp_path, monkeypatch, readout):
    changes = {"space.readout": readout, "compute.workers": 3}
    expected = embed(recipe, weights, **changes)
    monkeypatch.setenv("ACEM_CACHE_DIR", str(tmp_path / "other"))
    monkeypatch.setattr(Extractor, "batch_size", lambda self, size: 5)
    assert_same(embed(recipe, weights, **changes, **{"compute.device": "cuda"}), expected)


def test_threads_take_turns_on_a_gpu():
    runtime, running = Runtime(torch.device("cuda"), torch.float32, 4, "threads"), []

    def forward(job):
        running.append(job)
        time.sleep(0.005)
        seen = list(running), torch.is_inference_mode_enabled()
        running.remove(job)
        return seen

    results = in_threads(runtime.infer, [(forward, job) for job in range(8)], runtime.workers)
    assert list(results) == [([job], True) for job in range(8)]


def test_a_failed_write_stops_the_work_at_the_next_shard():
    made = []

    def jobs():
        for number in range(10):
            made.append(number)
            yield 1, number
            pool.submit(int).result()  # The pool's one thread has then finished that job.

    with ThreadPoolExecutor(1) as pool, pytest.raises(ZeroDivisionError):
        list(ordered(pool, divmod, jobs(), 4))
    assert len(made) <= 2


def test_streaming_from_disk_gives_the_same_features(recipe, weights, monkeypatch):
    held = embed(recipe, weights)
    monkeypatch.setattr(shards, "IN_MEMORY_BYTES", 0)
    assert_same(embed(recipe, weights), held)


def test_one_network_serves_as_space_and_encoder_only_if_they_agree(recipe, weights):
    def shared(**changes):
        with Cache() as cache:
            return Workspace(load_recipe(recipe, frozen(weights) | changes), cache).backbones.shared

    assert shared()
    assert not shared(**{"space.layer": "layer3"})
    assert not shared(**{"encoder.frozen": False})
    assert not shared(**{"space.readout": "crop"})


def test_an_image_that_changes_under_a_run_is_not_cached_under_its_old_content(toy_folder):
    from acem_core.features.preparation import Preparer

    with pytest.raises(AcemError, match="changed during the run"):
        Preparer((8, 8))([toy_folder / "rose/000.png"], ["an earlier digest"])


def test_the_key_covers_all_that_shapes_the_features(recipe, weights):
    def extractor(**changes):
        with Cache() as cache:
            return Workspace(
                load_recipe(recipe, frozen(weights) | changes), cache
            ).backbones.segments

    base = extractor()
    changes = {
        "images.size": 40,
        "segmenter.threshold": 0.3,
        "space.layer": "layer3",
        "space.readout": "crop",
        "space.mean": [0, 0, 0],
        "compute.precision": "bfloat16",
    }
    keys = {extractor(**{key: value}).key for key, value in changes.items()}
    assert len(keys | {base.key}) == len(changes) + 1
    assert extractor(**{"seed": 5, "head.use": "cbm", "space.position": 1}).key == base.key
    next(base.network.parameters()).data[0] += 1
    assert replace(base).key != base.key

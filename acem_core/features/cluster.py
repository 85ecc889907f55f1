"""Running the per-image work on a Ray cluster whose nodes share the images and the cache."""

import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from acem_core.data.dataset import ImageSource
from acem_core.errors import AcemError
from acem_core.features.allocator import keep_freed_memory
from acem_core.features.extractor import Extractor
from acem_core.features.shards import write_shards

GPU_SHARDS = 32
"""The most in one task. A single shard has too few batches for the cores that feed a GPU."""


class _Worker:
    """Writes whole shards. Repeating one after a crash is harmless: it replaces itself."""

    def __init__(
        self,
        extractor: Extractor,
        images: Sequence[ImageSource],
        digests: Sequence[str],
        folder: Path,
        size: int,
    ) -> None:
        torch.set_num_threads(1)
        keep_freed_memory()
        self.extractor, self.images, self.digests = extractor, images, digests
        self.folder, self.size = folder, size

    def __call__(self, task: dict[str, Any]) -> dict[str, int]:
        rows = slice(task["start"], task["stop"])
        digests = self.digests[rows]
        write_shards(self.extractor, self.images[rows], digests, self.folder, self.size)
        return {"images": len(digests)}


def write_shards_on_ray(
    extractor: Extractor,
    images: Sequence[ImageSource],
    digests: Sequence[str],
    folder: Path,
    size: int,
    advance: Callable[[int], None],
) -> None:
    ray = _connect()
    on_gpu = extractor.runtime.device.type == "cuda"
    resources = ray.cluster_resources()
    slots = max(1, int(resources.get("GPU" if on_gpu else "CPU", 0)))
    cores = max(1, int(resources.get("CPU", 0)) // slots)
    runtime = replace(
        extractor.runtime, workers=cores, executor="processes" if on_gpu else "threads"
    )
    step = size * (min(GPU_SHARDS, -(-len(images) // (size * slots))) if on_gpu else 1)
    tasks = [{"start": start, "stop": start + step} for start in range(0, len(images), step)]
    done = ray.data.from_items(tasks, override_num_blocks=len(tasks)).map(
        _Worker,
        fn_constructor_args=(replace(extractor, runtime=runtime), images, digests, folder, size),
        compute=ray.data.ActorPoolStrategy(size=min(slots, len(tasks))),
        num_cpus=cores,
        num_gpus=int(on_gpu),
    )
    try:
        for row in done.iter_rows():
            advance(row["images"])
    except ray.exceptions.RayError as error:
        raise AcemError(
            f"A Ray worker failed: {str(error).strip().splitlines()[-1]}\nEvery node needs ACEM "
            f"and its plugins, and must see the images and {folder} at the same paths."
        ) from None


def _connect() -> Any:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
        import ray.data
    except ImportError:
        raise AcemError(
            "compute.executor=ray needs Ray: in ACEM's source folder, run `pip install '.[ray]'`."
        ) from None
    if not ray.is_initialized():
        try:
            address = os.environ.get("RAY_ADDRESS", "auto")
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except ConnectionError:
            raise AcemError("No Ray cluster answers. Start one, and set RAY_ADDRESS.") from None
    ray.data.DataContext.get_current().enable_progress_bars = False
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    return ray

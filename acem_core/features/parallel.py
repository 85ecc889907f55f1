"""Running the per-image work on all cores of one machine."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

import torch

from acem_core.data.images import AnyImage
from acem_core.features.extractor import Extractor
from acem_core.features.processes import worker_processes
from acem_core.storage.blobs import Arrays

T = TypeVar("T")


def extract(
    extractor: Extractor, images: Sequence[AnyImage], digests: Sequence[str] = ()
) -> Iterator[Arrays]:
    """The extractor's result for each batch of the images, in order."""
    runtime = extractor.runtime
    step = 1 if extractor.patch_size else extractor.batch_size(extractor.prepare.size)
    jobs = [(images[i : i + step], digests[i : i + step]) for i in range(0, len(images), step)]
    if extractor.network is not None:
        _ = extractor.fast  # Built once here, not by each thread.
    if len(jobs) == 1:
        yield extractor(*jobs[0])
    elif runtime.executor == "processes":
        # Processes decode and segment, which leaves the interpreter lock free for feeding a GPU.
        with worker_processes(runtime.workers) as pool:

            def embed(*job: Any) -> Arrays:
                return extractor.embed(pool.submit(extractor.prepare, *job).result())

            # The spare threads keep every process at work while others wait for the network.
            yield from in_threads(embed, jobs, runtime.workers * 3 // 2)
    else:
        yield from in_threads(extractor, jobs, runtime.workers)


def in_threads(
    function: Callable[..., T], jobs: Iterable[tuple[Any, ...]], workers: int
) -> Iterator[T]:
    """A job a core, each with a single torch thread. That beats one job on all cores, which wait
    for each other after every operation and idle while images are decoded."""
    with _torch_threads(1), ThreadPoolExecutor(workers) as pool:
        yield from ordered(pool, function, jobs, workers)


@contextmanager
def _torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def ordered(
    pool: Executor, function: Callable[..., T], jobs: Iterable[tuple[Any, ...]], workers: int
) -> Iterator[T]:
    """Like `pool.map`, but only a few jobs ahead, so that memory stays flat."""
    pending: deque[Future[T]] = deque()
    try:
        for job in jobs:
            pending.append(pool.submit(function, *job))
            while pending and (len(pending) > 2 * workers or pending[0].done()):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()

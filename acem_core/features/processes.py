"""Worker processes that end with the run. They import this module, so it must not need torch."""

import os
import time
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor
from contextlib import contextmanager
from threading import Thread

from joblib.externals.loky import ProcessPoolExecutor

from acem_core.errors import AcemError


@contextmanager
def worker_processes(count: int) -> Iterator[Executor]:
    one_thread = {"OMP_NUM_THREADS": "1"}  # There is a worker for every core already.
    try:
        with ProcessPoolExecutor(count, initializer=_end_with_parent, env=one_thread) as pool:
            yield pool
    except BrokenExecutor as error:
        raise AcemError(
            "A worker process died, or could not load the segmenter. If memory ran out, lower "
            "compute.workers; otherwise try compute.executor=threads."
        ) from error


def _end_with_parent() -> None:
    """A killed parent cannot stop its workers, which would then wait for it for ever."""
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    Thread(target=watch, daemon=True).start()

import os
import subprocess
import sys

import pytest

from acem_core import AcemError
from acem_core.features.processes import worker_processes

WAITING = """
import sys, time
from acem_core.features.processes import worker_processes

with worker_processes(1) as pool:
    print(pool.submit(lambda: "torch" in sys.modules).result(), flush=True)
    time.sleep(600)
"""


def test_a_worker_that_dies_is_an_error_with_advice():
    with pytest.raises(AcemError, match=r"lower compute\.workers"), worker_processes(1) as pool:
        pool.submit(os._exit, 1).result()


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_workers_load_no_torch_and_end_when_the_run_is_killed():
    with subprocess.Popen([sys.executable, "-c", WAITING], stdout=subprocess.PIPE) as run:
        loaded = run.stdout.readline()
        run.kill()
        run.communicate(timeout=60)  # The worker holds the pipe open for as long as it lives.
    assert loaded == b"False\n"

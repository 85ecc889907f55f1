"""Real servers on loopback."""

import os
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def kill(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


@contextmanager
def serving(command, port, env=None):
    """Start a server, wait until it listens, and end it with all its children."""
    with open(f"server-{port}.log", "w+") as log:  # noqa: PTH123
        process = subprocess.Popen(
            list(map(str, command)),
            env=os.environ | (env or {}),
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            for _ in range(1500):
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                assert process.poll() is None, (log.seek(0), log.read())
                time.sleep(0.2)
            yield process
        finally:
            kill(process)

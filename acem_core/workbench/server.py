"""Listening on loopback, and nowhere else."""

import os
import socket
from contextlib import suppress
from pathlib import Path

import uvicorn

from acem_core.errors import AcemError
from acem_core.progress import console, note
from acem_core.recipe.layers import Overrides
from acem_core.workbench.app import create_app

HOST, PORT = "127.0.0.1", 8642


def serve(folder: Path, port: int | None = None, overrides: Overrides = ()) -> None:
    """Blocks until it is interrupted, which during a refit ends the process."""
    app = create_app(folder, overrides)
    with listen(port) as listener, suppress(KeyboardInterrupt):
        address = f"http://{HOST}:{listener.getsockname()[1]}"
        print(f"The workbench is at {address} (Ctrl-C stops it).", flush=True)
        config = uvicorn.Config(app, log_level="warning", ws="none", proxy_headers=False)
        uvicorn.Server(config).run([listener])
    if app.state.refitting.status["state"] == "running":
        note("The refit was stopped before it finished. The run that it started from is unchanged.")
        console.show_cursor()  # Its progress bar may have hidden it.
        os._exit(130)  # An orderly exit aborts if the refit's thread is inside torch.


def listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server((HOST, PORT if port is None else port))
    except OSError as error:
        if port is None:
            return listen(0)
        cause = os.strerror(error.errno) if error.errno else error
        raise AcemError(f"Cannot listen on port {port}: {cause}. Choose another --port.") from None

"""The `acem` command. Each command imports what is heavy only once it runs."""

import atexit
import gc
import io
import os
import signal
import sys

import typer

from acem_core import __version__
from acem_core.cli import catalogue, models, runs, viewing
from acem_core.errors import AcemError
from acem_core.progress import note

app = typer.Typer(
    help=f"ACEM {__version__}: discover visual concepts from class labels, and classify with them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for group in (runs, models, viewing, catalogue):
    app.add_typer(group.app)


def main() -> None:
    if sys.getfilesystemencoding() != "utf-8" and not sys.flags.utf8_mode:
        # Names in recipes, in arguments and on disk must agree, and only a restart changes this.
        os.execv(sys.executable, [sys.executable, "-PXutf8", "-m", "acem_core", *sys.argv[1:]])
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="surrogateescape")
    # A scheduler's stop is an interruption like Ctrl-C: the run is marked, and can resume.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    # OpenMP's idle threads spin 300,000 times by default, and two runs at once starve each other.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    # torch and its kin hold very many lasting objects. Searching them for garbage, while they are
    # imported and again on exit, would take a third of a short command's time.
    gc.set_threshold(*gc.get_threshold()[:2], 1000)
    atexit.register(gc.freeze)
    try:
        app(prog_name="acem")
    except (AcemError, OSError) as error:
        note(f"Error: {error}")
        sys.exit(2)

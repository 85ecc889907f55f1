"""The files of a run that go to MLflow."""

from __future__ import annotations

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from acem_core.runs.record import METRICS, MODEL, RECIPE
from acem_core.tracking.pyfunc import save_pyfunc

if TYPE_CHECKING:
    from acem_core.runs.record import Run


def gather(run: Run, staging: Path, with_images: bool) -> None:
    """Without `with_images`, nothing made from the user's images is among them."""
    for name in (RECIPE, METRICS):
        shutil.copyfile(run.folder / name, staging / name)
    exemplars = run.folder / MODEL / "exemplars"
    if with_images and exemplars.is_dir():
        shutil.copytree(exemplars, staging / "concepts")
    with TemporaryDirectory() as scratch:
        ignored = shutil.ignore_patterns(".*", *([] if with_images else [exemplars.name]))
        model = shutil.copytree(run.folder / MODEL, Path(scratch, MODEL), ignore=ignored)
        save_pyfunc(model, staging / MODEL)

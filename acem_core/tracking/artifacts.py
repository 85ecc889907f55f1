"""The files of a run that go to MLflow."""

from __future__ import annotations

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from acem_core.pictures.overview import overview
from acem_core.report.page import render
from acem_core.report.usage import Usage, current_concepts
from acem_core.runs.record import METRICS, MODEL, RECIPE, REPORT
from acem_core.tracking.pyfunc import save_pyfunc

if TYPE_CHECKING:
    from acem_core.runs.record import Run


def gather(run: Run, staging: Path, with_images: bool) -> None:
    """Without `with_images`, nothing made from the user's images is among them."""
    for name in (RECIPE, METRICS):
        shutil.copyfile(run.folder / name, staging / name)
    (staging / REPORT).write_bytes(render(run, with_images))
    exemplars = run.folder / MODEL / "exemplars"
    if with_images and exemplars.is_dir():
        shutil.copytree(exemplars, staging / "concepts")
        sheet = overview(run.record.name, current_concepts(run), Usage(run).order)
        sheet.save(staging / "concepts.jpg", quality=90)
    with TemporaryDirectory() as scratch:
        ignored = shutil.ignore_patterns(".*", *([] if with_images else [exemplars.name]))
        model = shutil.copytree(run.folder / MODEL, Path(scratch, MODEL), ignore=ignored)
        save_pyfunc(model, staging / MODEL)

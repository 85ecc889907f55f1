"""The report as one file: its text, data, pictures, style and scripts."""

import base64
import hashlib
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from acem_core import web
from acem_core.report import figures
from acem_core.report.content import agreement, content
from acem_core.runs.record import REPORT, Run
from acem_core.runs.summary import summarise
from acem_core.storage.atomic import write_bytes


def write_report(run: Run) -> Path:
    write_bytes(run.folder / REPORT, render(run))
    return run.folder / REPORT


def render(run: Run, with_images: bool = True) -> bytes:
    """Without `with_images`, it holds nothing made from the pixels of the user's images."""
    script, style = web.script("report"), web.read("style.css")
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    page = environment.from_string(web.read("report.html")).render(
        record=run.record,
        metrics=run.metrics,
        sentences=summarise(run.metrics),
        headline=figures.present(figures.HEADLINE, run.metrics),
        details=figures.present(figures.DETAILS, run.metrics),
        counts=agreement(run),
        blackbox=run.cases.blackbox,
        with_images=with_images,
        content=content(run, with_images),
        script=script,
        style=style,
        policy=f"default-src 'none'; img-src data:; script-src {_allow(script)}; "
        f"style-src {_allow(style)}; base-uri 'none'; form-action 'none'",
    )
    # A file name that is not valid UTF-8 can reach here as a class name.
    return page.encode(errors="replace")


def _allow(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"

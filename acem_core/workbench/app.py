"""The workbench's routes. None takes a path: images go by row or key, and concepts by id."""

import json
from pathlib import Path
from threading import Lock
from typing import Annotated, Any

from fastapi import Body, FastAPI, Header, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.encoders import jsonable_encoder
from fastapi.responses import HTMLResponse, JSONResponse
from pydantic import BaseModel

from acem_core import web
from acem_core.errors import AcemError
from acem_core.pictures.thumbnails import thumbnail
from acem_core.progress import note
from acem_core.recipe.layers import Overrides
from acem_core.report.page import render, write_report
from acem_core.runs.origin import relocate
from acem_core.runs.record import Run
from acem_core.workbench.bench import Bench, Selection
from acem_core.workbench.guard import guard
from acem_core.workbench.refitting import Refitting
from acem_core.workbench.uploads import Uploads

THUMBNAIL, PHOTO = 160, 900
Shown = Annotated[str | None, Header(alias="x-acem-run")]
"""The key of the run that the asking page shows."""


class Question(BaseModel):
    image: str
    changes: dict[int, float] = {}
    also: list[int] = []
    """Concepts to describe even if they are not among the deciding ones."""


class _Json(JSONResponse):
    def render(self, content: Any) -> bytes:
        """In ASCII, since a name taken from a file may not be valid UTF-8."""
        return json.dumps(content, default=jsonable_encoder).encode()


def create_app(folder: Path, overrides: Overrides = ()) -> FastAPI:
    uploads, naming = Uploads(), Lock()
    bench = Bench(Run(folder.expanduser().resolve()), uploads)
    if overrides:
        relocate(bench.run, overrides)

    def served(shown: str | None) -> Bench:
        """A page may outlive its run: the server is restarted on another, or another tab refits."""
        current = bench
        if shown not in (None, current.key):
            raise HTTPException(
                409, f"That was not done, since the workbench has moved to {current.run.folder}."
            )
        if not current.run.folder.is_dir():
            raise AcemError(f"{current.run.folder} is gone. Run acem serve on its new place.")
        return current

    def move_to(run: Run) -> None:
        nonlocal bench
        with naming:
            child = Bench(run, uploads)
            if child.concepts.adopt_names(bench.concepts):  # Given while the refit ran.
                write_report(run)
            bench = child
        note(f"Now serving the refit. To come back to it later: acem serve {run.folder}")

    app = FastAPI(openapi_url=None)  # Its documentation pages would load scripts from elsewhere.
    refitting = app.state.refitting = Refitting(move_to, overrides)
    app.middleware("http")(guard)

    @app.exception_handler(AcemError)
    @app.exception_handler(OSError)
    def refuse(_: Request, error: Exception) -> Response:
        return _Json({"detail": str(error)}, 400)

    @app.get("/")
    def page() -> Response:
        return HTMLResponse(web.read("workbench.html"))

    @app.get("/style.css")
    def style() -> Response:
        return Response(web.read("style.css") + web.read("workbench.css"), media_type="text/css")

    @app.get("/workbench.js")
    def script() -> Response:
        return Response(web.script("workbench"), media_type="text/javascript")

    @app.get("/report")
    def report() -> Response:
        # The page carries a policy of its own, which allows its inline script by hash.
        return HTMLResponse(
            render(served(None).run), headers={"content-security-policy": "frame-ancestors 'none'"}
        )

    @app.get("/images/{key}")
    def image(key: str, small: bool = False) -> Response:
        return _jpeg(thumbnail(bench.image(key), THUMBNAIL if small else PHOTO))

    @app.get("/exemplars/{id}")
    def exemplars(id: int) -> Response:
        if id not in bench.model.concepts.exemplars:
            raise HTTPException(404, f"The model has no picture of concept {id}.")
        return _jpeg(bench.model.concepts.exemplars[id])

    @app.get("/api/run")
    def overview() -> Response:
        return _Json(served(None).overview())

    @app.get("/api/images")
    def browse(
        selection: Selection = "all", label: int | None = None, shown: Shown = None
    ) -> Response:
        return _Json(served(shown).browse(selection, label))

    @app.post("/api/uploads")
    async def upload(request: Request, name: str = "that file") -> Response:
        return _Json({"image": await run_in_threadpool(uploads.add, await request.body(), name)})

    @app.post("/api/explain")
    def explain(question: Question, shown: Shown = None) -> Response:
        return _Json(served(shown).question(question.image, question.changes, question.also))

    @app.post("/api/picture")
    def picture(question: Question, shown: Shown = None) -> Response:
        content = served(shown).explain(question.image, question.changes).encode()
        return Response(content, media_type="image/png")

    @app.post("/api/concepts/{id}/name")
    def rename(id: int, name: Annotated[str, Body(embed=True)], shown: Shown = None) -> Response:
        with naming:
            served(shown).concepts.rename(id, name)
            write_report(bench.run)
            return _Json({"name": bench.concepts.given.get(id, "")})

    @app.post("/api/refit")
    def start_refit(drop: Annotated[list[int], Body(embed=True)], shown: Shown = None) -> Response:
        refitting.start(served(shown).run, drop)
        return _Json(refitting.status)

    @app.get("/api/refit")
    def refit_status() -> Response:
        return _Json(refitting.status)

    return app


def _jpeg(content: bytes) -> Response:
    return Response(content, media_type="image/jpeg")

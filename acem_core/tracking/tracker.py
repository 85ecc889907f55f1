"""One MLflow run, from its start to its final status."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from acem_core.errors import AcemError
from acem_core.progress import note
from acem_core.recipe.sections import TrackingSettings
from acem_core.storage.cache import cache_root
from acem_core.storage.keys import digest
from acem_core.tracking import store
from acem_core.tracking.artifacts import gather
from acem_core.tracking.params import flat_params, safe_key

if TYPE_CHECKING:
    from acem_core.recipe.model import Recipe
    from acem_core.runs.record import Run

_UNREACHABLE = "Start the server, unset MLFLOW_TRACKING_URI, or set tracking.enabled=false."


class Tracker:
    """Stands in when tracking is off."""

    run_id: str | None = None

    def log_curve(self, role: str, curve: Sequence[Mapping[str, float]]) -> None:
        """The epochs so far. Those that were logged before are skipped."""

    def log_run(self, run: Run) -> None:
        """A finished run's figures and files. A failing store costs no result."""


class MlflowTracker(Tracker):
    def __init__(self, settings: TrackingSettings) -> None:
        self.settings = settings
        self.failed = False
        self._epochs: dict[str, int] = {}
        self.client, self.experiment_id = store.connect(settings.experiment)

    @contextmanager
    def running(
        self,
        name: str,
        params: Mapping[str, str],
        tags: Mapping[str, str],
        resume: str | None = None,
    ) -> Iterator[None]:
        """Start a run, or reopen the run `resume`, and set its status when the block ends."""
        entities = store.import_mlflow().entities
        with store.reaching(_UNREACHABLE):
            self._close_abandoned()
            every_tag = {safe_key(k): v for k, v in {**self.settings.tags, **tags}.items()}
            self.run_id = resume if resume and self.exists(resume) else None
            if self.run_id is None:
                created = self.client.create_run(self.experiment_id, tags=every_tag, run_name=name)
                self.run_id = created.info.run_id
            self.client.log_batch(self.run_id, params=[entities.Param(*p) for p in params.items()])
        marker = self._markers() / str(self.run_id)
        status = "FAILED"
        with FileLock(f"{marker}.lock"):
            marker.touch()
            try:
                yield
                status = "FAILED" if self.failed else "FINISHED"
            except KeyboardInterrupt:
                status = "KILLED"
                raise
            except Exception as error:
                with suppress(Exception):
                    self.client.set_tag(self.run_id, "acem.error", store.redact(str(error))[:2000])
                raise
            finally:
                with suppress(Exception):  # The marker stays, and the next run tries again.
                    self.client.set_terminated(self.run_id, status)
                    marker.unlink()
        Path(f"{marker}.lock").unlink(missing_ok=True)

    def exists(self, run_id: str) -> bool:
        try:
            return bool(self.client.get_run(run_id).info.lifecycle_stage == "active")
        except store.import_mlflow().MlflowException as error:
            if error.error_code == "RESOURCE_DOES_NOT_EXIST":
                return False
            raise

    def has_finished(self, run_id: str | None) -> bool:
        with store.reaching(_UNREACHABLE):
            return run_id is not None and self.exists(run_id) and self._status(run_id) == "FINISHED"

    def log_curve(self, role: str, curve: Sequence[Mapping[str, float]]) -> None:
        if not self.failed:
            try:
                self._send_curve(role, curve)
            except Exception:  # `log_run` tries again, and reports it.
                self.failed = True

    def log_run(self, run: Run) -> None:
        try:
            self.send(run)
        except AcemError as error:
            note(str(error))

    def send(self, run: Run) -> None:
        self.failed = True
        with store.reaching(f"The run is safe in its folder. Send it with: acem log {run.folder}"):
            record = run.record
            for role, curve in record.curves.items():
                self._send_curve(role, curve)
            curves = dict(record.interventions or {})
            counts = curves.pop("counts", [])
            self.log_metrics(
                [(key, value, 0) for key, value in run.metrics.items()]
                + [
                    (f"curve/intervene_{order}", accuracy, int(count))
                    for order, accuracies in curves.items()
                    for count, accuracy in zip(counts, accuracies, strict=True)
                ]
            )
            tags = {f"plugin.{name}": version for name, version in record.versions.items()}
            tags["data.fingerprint"] = record.fingerprint
            for key, value in tags.items():
                self.client.set_tag(self.run_id, key, value)
            with TemporaryDirectory() as staging:
                gather(run, Path(staging), self.may_show_images())
                self.client.log_artifacts(self.run_id, staging)
        self.failed = False

    def may_show_images(self) -> bool:
        artifacts = self.client.get_run(self.run_id).info.artifact_uri
        return self.settings.upload_images or store.is_local(artifacts)

    def log_metrics(self, values: Sequence[tuple[str, float, int]]) -> None:
        metric, now = store.import_mlflow().entities.Metric, int(time.time() * 1000)
        batch = [metric(safe_key(key), value, now, step) for key, value, step in values]
        self.client.log_batch(self.run_id, metrics=batch)

    def _send_curve(self, role: str, curve: Sequence[Mapping[str, float]]) -> None:
        self.log_metrics(
            [
                (f"curve/{role}_{key.replace('/', '_')}", value, epoch + 1)
                for epoch in range(self._epochs.get(role, 0), len(curve))
                for key, value in curve[epoch].items()
            ]
        )
        self._epochs[role] = len(curve)

    def _markers(self) -> Path:
        uri = store.tracking_uri()
        folder = (
            cache_root() / "acem-running" / digest(str(store.database(uri) or store.redact(uri)))
        )
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def _close_abandoned(self) -> None:
        """A killed process cannot mark its run, so the next one on this machine does."""
        for marker in self._markers().iterdir():
            if not marker.suffix:
                with suppress(Timeout), FileLock(f"{marker}.lock", timeout=0):
                    if self.exists(marker.name) and self._status(marker.name) == "RUNNING":
                        self.client.set_terminated(marker.name, "KILLED")
                    marker.unlink(missing_ok=True)

    def _status(self, run_id: str) -> Any:
        return self.client.get_run(run_id).info.status


def open_tracker(settings: TrackingSettings) -> MlflowTracker:
    with store.reaching(_UNREACHABLE):
        return MlflowTracker(settings)


@contextmanager
def track(recipe: Recipe, tags: Mapping[str, str]) -> Iterator[Tracker]:
    if not recipe.tracking.enabled:
        yield Tracker()
        return
    tracker = open_tracker(recipe.tracking)
    name = recipe.tracking.run_name or recipe.name
    with tracker.running(name, flat_params(recipe.filled()), {"acem.recipe": recipe.name, **tags}):
        yield tracker


def log_finished(run: Run, tags: Mapping[str, str] | None = None) -> str:
    """Send a run folder to MLflow, completing its run if the store has it. Returns the run's id."""
    record = run.record
    tracker = open_tracker(TrackingSettings.model_validate(record.recipe["tracking"]))
    if record.refit and record.refit.parent_run_id:
        tags = {"mlflow.parentRunId": record.refit.parent_run_id, **(tags or {})}
    with tracker.running(record.name, flat_params(record.recipe), tags or {}, record.run_id):
        assert tracker.run_id is not None
        run.set_run_id(tracker.run_id)
        tracker.send(run)
    return tracker.run_id

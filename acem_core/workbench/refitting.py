"""A refit in the background, so that the page stays usable and may be closed."""

import traceback
from collections.abc import Callable, Sequence
from threading import Lock, Thread
from typing import Any

from acem_core.errors import AcemError
from acem_core.recipe.layers import Overrides
from acem_core.runs.record import Run
from acem_core.runs.refit import refit
from acem_core.runs.running import fresh_folder


class Refitting:
    def __init__(self, on_finish: Callable[[Run], None], overrides: Overrides) -> None:
        self.status: dict[str, Any] = {"state": "idle"}
        self._on_finish, self._overrides = on_finish, overrides
        self._lock = Lock()

    def start(self, parent: Run, drop: Sequence[int]) -> None:
        with self._lock:
            if self.status["state"] == "running":
                raise AcemError("A refit is already running. Wait for it to finish.")
            self.status = {"state": "running"}
        # A daemon, so that Ctrl-C stops it. An unfinished run never takes its folder's name.
        Thread(target=self._refit, args=(parent, drop), daemon=True).start()

    def _refit(self, parent: Run, drop: Sequence[int]) -> None:
        try:
            beside = parent.folder.with_name(fresh_folder(f"{parent.record.name} refit").name)
            child = refit(parent.folder, drop, beside, self._overrides)
            self._on_finish(child)
            self.status = {
                "state": "done",
                "parent": str(parent.folder),
                "before": parent.metrics["test/accuracy"],
                "notes": [each for each in child.record.notes if each not in parent.record.notes],
            }
        except Exception as error:  # No one waits on this thread, so the page must hear of it.
            if not isinstance(error, AcemError):
                traceback.print_exc()
            self.status = {"state": "failed", "error": str(error) or type(error).__name__}

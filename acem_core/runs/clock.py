"""How long each stage takes."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager


class Clock:
    """Stages start each other when they first need a result; a second counts for the innermost."""

    def __init__(self) -> None:
        self._seconds: dict[str, float] = defaultdict(float)
        self._open = ["setup"]
        self._since = time.perf_counter()

    @contextmanager
    def __call__(self, stage: str) -> Iterator[None]:
        self._book()
        self._open.append(stage)
        try:
            yield
        finally:
            self._book()
            self._open.pop()

    def metrics(self) -> dict[str, float]:
        self._book()
        stages = {**self._seconds, "total": sum(self._seconds.values())}
        return {f"time/{stage}_s": round(seconds, 2) for stage, seconds in stages.items()}

    def _book(self) -> None:
        now = time.perf_counter()
        self._seconds[self._open[-1]] += now - self._since
        self._since = now

"""What every benchmark shares: the clock, the data and the form of a result."""

import os
import re
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

DINO = "vit_small_patch14_reg4_dinov2.lvd142m"


@dataclass
class Row:
    work: str
    seconds: float
    against: str = ""
    baseline: float | None = None
    target: str = ""
    """Such as "300x faster", "1.2x its time" or "2000 a second". Without a number, only a form."""
    note: str = ""

    def cells(self):
        if self.target.endswith("a second"):
            figure = 1 / self.seconds
            result = f"{figure:,.0f} a second"
        elif self.baseline:
            faster = "time" not in self.target
            figure = self.baseline / self.seconds if faster else self.seconds / self.baseline
            result = f"{figure:.{0 if figure >= 20 else 2}f}x {'faster' if faster else 'its time'}"
        else:
            result = ""
        target = ""
        if goal := re.match(r"[\d.]+", self.target):
            target = self.target
            met = figure <= float(goal[0]) if "time" in target else figure >= float(goal[0])
            result += "" if met else " (**missed**)"
        work = f"{self.work} ({self.note})" if self.note else self.work
        return [work, duration(self.seconds), self.against, duration(self.baseline), result, target]


def duration(seconds):
    if seconds is None:
        return ""
    if seconds >= 100:
        return f"{seconds:,.0f} s"
    return f"{seconds * 1000:.3g} ms" if seconds < 1 else f"{seconds:.3g} s"


def timed(function, repeats=1):
    """The median of the seconds that it takes."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return sorted(times)[len(times) // 2]


def command(*arguments):
    """Seconds and peak gigabytes of `acem` in a process of its own."""
    start = time.perf_counter()
    line = [sys.executable, "-m", "acem_core", *map(str, arguments)]
    process = subprocess.Popen(line, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    assert status == 0, line
    return time.perf_counter() - start, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)


def cub():
    return Path(os.environ["ACEM_TEST_DATA"], "cub50")


def photos():
    return sorted(cub().glob("CUB_200_2011/images/*/*.jpg"))


def fresh_cache():
    os.environ["ACEM_CACHE_DIR"] = str(Path(f"cache-{time.time_ns()}").resolve())

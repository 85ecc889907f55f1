"""Run the benchmarks, or those named, and update docs/benchmarks.json and docs/speed.md."""

import json
import os
import platform
import re
import sys
from contextlib import chdir
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from acem_core.features.runtime import Runtime
from acem_core.recipe.sections import ComputeSettings
from tests.benchmarks.acquisition import acquisition
from tests.benchmarks.methods import cas, cem, tcav
from tests.benchmarks.scale import scale
from tests.benchmarks.timing import Row
from tests.benchmarks.whole_run import whole_run

DOCS = Path(__file__).parents[2] / "docs"
BENCHMARKS = {each.__name__: each for each in (acquisition, cem, tcav, cas, whole_run, scale)}
HEADER = ["Work", "ACEM", "Against", "Its time", "Result", "Target"]


def hardware():
    runtime, info = Runtime.choose(ComputeSettings()), Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text() if info.exists() else "")
    name = model[1] if model else platform.processor()
    precision = str(runtime.dtype).removeprefix("torch.")
    version = torch.__version__.partition("+")[0]
    return f"{runtime.workers} cores of {name}, {precision} on {runtime.device}, torch {version}"


def table(results):
    rows = [
        Row(**row).cells() for name in BENCHMARKS for row in results.get(name, {}).get("rows", [])
    ]
    lines = [f"| {' | '.join(cells)} |" for cells in [HEADER, ["---"] * len(HEADER), *rows]]
    machines = "; ".join(sorted({result["hardware"] for result in results.values()}))
    return "\n".join([f"Measured on {machines}.", "", *lines])


def main(names):
    if not os.environ.get("ACEM_TEST_DATA") or not set(names) <= set(BENCHMARKS):
        sys.exit(f"Set ACEM_TEST_DATA to a folder with cub50/. Benchmarks: {', '.join(BENCHMARKS)}")
    os.environ["ACEM_TEST_DATA"] = str(Path(os.environ["ACEM_TEST_DATA"]).resolve())
    stored, page = DOCS / "benchmarks.json", DOCS / "speed.md"
    for name in names or BENCHMARKS:
        with TemporaryDirectory() as scratch, chdir(scratch):
            result = {name: {"hardware": hardware(), "rows": list(map(asdict, BENCHMARKS[name]()))}}
        print(table(result), flush=True)
        results = (json.loads(stored.read_text()) if stored.exists() else {}) | result
        stored.write_text(json.dumps(results, indent=1) + "\n")
        before, _, after = page.read_text("utf-8").split("<!-- benchmarks -->")
        page.write_text(
            "<!-- benchmarks -->".join([before, f"\n{table(results)}\n", after]), "utf-8"
        )


if __name__ == "__main__":
    main(sys.argv[1:])

"""Run the benchmarks, or those named, and update docs/benchmarks.json and docs/speed.md."""

import json
import os
import platform
import re
import sys
from collections import defaultdict
from contextlib import chdir
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from acem_core.features.runtime import Runtime
from acem_core.recipe.sections import ComputeSettings
from tests.benchmarks.acquisition import acquisition
from tests.benchmarks.gpu import gpu
from tests.benchmarks.methods import cas, cem, tcav
from tests.benchmarks.scale import scale
from tests.benchmarks.timing import Row
from tests.benchmarks.whole_run import whole_run

DOCS = Path(__file__).parents[2] / "docs"
ON_CPU = {each.__name__: each for each in (acquisition, cem, tcav, cas, whole_run, scale)}
BENCHMARKS = ON_CPU | {"gpu": gpu}
HEADER = ["Work", "ACEM", "Against", "Its time", "Result", "Target"]


def hardware():
    runtime, info = Runtime.choose(ComputeSettings()), Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text() if info.exists() else "")
    name = model[1] if model else platform.processor()
    precision = str(runtime.dtype).removeprefix("torch.")
    version = torch.__version__.partition("+")[0]
    device = "cpu" if runtime.device.type == "cpu" else torch.cuda.get_device_name()
    return f"{runtime.workers} cores of {name}, {precision} on {device}, torch {version}"


def tables(results):
    """One for each machine."""
    rows = defaultdict(list)
    for result in filter(None, map(results.get, BENCHMARKS)):
        rows[result["hardware"]] += [Row(**row).cells() for row in result["rows"]]
    return "\n\n".join(
        f"Measured on {machine}.\n\n"
        + "\n".join(f"| {' | '.join(cells)} |" for cells in [HEADER, ["---"] * len(HEADER), *own])
        for machine, own in rows.items()
    )


def main(names):
    if not os.environ.get("ACEM_TEST_DATA") or not set(names) <= set(BENCHMARKS):
        sys.exit(f"Set ACEM_TEST_DATA to a folder with cub50/. Benchmarks: {', '.join(BENCHMARKS)}")
    if "gpu" not in names:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""  # The peers run on the CPU, so ACEM must too.
    elif len(names) > 1 or not torch.cuda.is_available():
        sys.exit("The benchmark `gpu` needs a GPU, and runs by itself.")
    os.environ["ACEM_TEST_DATA"] = str(Path(os.environ["ACEM_TEST_DATA"]).resolve())
    stored, page = DOCS / "benchmarks.json", DOCS / "speed.md"
    for name in names or ON_CPU:
        with TemporaryDirectory() as scratch, chdir(scratch):
            result = {name: {"hardware": hardware(), "rows": list(map(asdict, BENCHMARKS[name]()))}}
        print(tables(result), flush=True)
        results = (json.loads(stored.read_text()) if stored.exists() else {}) | result
        stored.write_text(json.dumps(results, indent=1) + "\n")
        before, _, after = page.read_text("utf-8").split("<!-- benchmarks -->")
        page.write_text(
            "<!-- benchmarks -->".join([before, f"\n{tables(results)}\n", after]), "utf-8"
        )


if __name__ == "__main__":
    main(sys.argv[1:])

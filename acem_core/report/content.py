"""What the report's scripts draw from, read from the run folder alone."""

import base64
import io
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from acem_core.arrays import Ints
from acem_core.pictures.thumbnails import as_jpeg
from acem_core.report.usage import Usage, current_concepts
from acem_core.runs.record import CASES, DROPPED, Case, Run

FULL_SIZE_STRIPS = 300
"""With more concepts than this, their pictures are halved to keep the file small."""


def content(run: Run, with_images: bool) -> dict[str, Any]:
    record, test, cases = run.record, run.test, run.cases
    usage, concepts = Usage(run), current_concepts(run)
    strips = dict(concepts.exemplars) if with_images else {}
    if len(strips) > FULL_SIZE_STRIPS:
        strips = {id: _halved(strip) for id, strip in strips.items()}
    groups = {name: getattr(cases, name) for name in ("examples", "mistakes", "disagreements")}
    rows = {case.row for group in groups.values() for case in group if with_images}
    return {
        "classes": usage.classes(),
        "weighted": usage.weighted,
        "concepts": [
            each | {"strip": _embedded(strips.get(each["id"]))} for each in usage.concepts(concepts)
        ],
        "cases": {
            name: [_case(run, case, with_images) for case in group]
            for name, group in groups.items()
        },
        "photos": {row: _file(run.folder / CASES / f"{row}.jpg") for row in sorted(rows)},
        "confusion": _pairs(test["labels"], test["predicted"]),
        "disputes": _pairs(test["predicted"], test["blackbox"]),
        "curves": record.interventions,
        "dropped": _dropped(run, with_images),
    }


def agreement(run: Run) -> dict[str, int]:
    labels, own, other = (run.test[name] for name in ("labels", "predicted", "blackbox"))
    return {
        "images": len(labels),
        "mistakes": int((own != labels).sum()),
        "differ": int((own != other).sum()),
        "own": int(((own != other) & (own == labels)).sum()),
        "other": int(((own != other) & (other == labels)).sum()),
    }


def _case(run: Run, case: Case, with_images: bool) -> dict[str, Any]:
    # An outline is a silhouette from the user's image, so it goes wherever the image goes.
    hidden = {"__all__": {"outline", "anchor", "mark"}}
    left_out = None if with_images else {"deciding": hidden, "missing": hidden}
    return {
        "row": case.row,
        "file": run.test_name(case.row) if with_images else "",
        "truth": run.record.classes[run.test["labels"][case.row]],
        "blackbox": run.record.classes[run.test["blackbox"][case.row]],
        "account": case.account.model_dump(exclude=left_out),
    }


def _pairs(first: Ints, second: Ints) -> list[list[int]]:
    """Each pair of classes that occurs, and how often."""
    pairs, counts = np.unique(np.stack([first, second], 1), axis=0, return_counts=True)
    rows: list[list[int]] = np.column_stack([pairs, counts]).tolist()
    return rows


def _dropped(run: Run, with_images: bool) -> list[dict[str, Any]]:
    """By filter, with those that have a picture first."""
    pictured = {path.name for path in (run.folder / DROPPED).glob("*.jpg") if with_images}
    groups = defaultdict(list)
    for index, cluster in enumerate(run.record.dropped):
        strip = _file(run.folder / DROPPED / f"{index}.jpg") if f"{index}.jpg" in pictured else None
        groups[cluster.by].append(cluster.model_dump(exclude={"by"}) | {"strip": strip})
    return [
        {"by": by, "clusters": sorted(group, key=lambda c: (not c["strip"], -c["members"]))}
        for by, group in groups.items()
    ]


def _halved(strip: bytes) -> bytes:
    image = Image.open(io.BytesIO(strip))
    image.draft(None, (image.width // 2, image.height // 2))
    return as_jpeg(image, 70)


def _file(path: Path) -> str | None:
    return _embedded(path.read_bytes()) if path.is_file() else None


def _embedded(jpeg: bytes | None) -> str | None:
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}" if jpeg else None

"""The test images that a report explains, chosen and stored while their features are at hand."""

import inspect
from collections import Counter
from pathlib import Path

import numpy as np

from acem_core.arrays import Ints
from acem_core.evaluation.scoring import Scores, features
from acem_core.explaining.reasoning import Reasoning
from acem_core.model.model import Model
from acem_core.pictures.thumbnails import thumbnail
from acem_core.runs.record import EXPLAINED, Case, Cases
from acem_core.runs.workspace import Workspace
from acem_core.storage.atomic import write_bytes

EXAMPLES, MISTAKES, DISAGREEMENTS = 6, 12, 12
PHOTO = 400


def write_cases(folder: Path, work: Workspace, model: Model, scores: Scores) -> None:
    test, predicted, other = work.data.test, scores.test.predicted, scores.blackbox
    right = predicted == test.labels
    surest = np.argsort(-scores.test.confidence, kind="stable")
    # Right answers are drawn at random: the surest ones would flatter the model.
    drawn = np.random.default_rng(0).permutation(len(test))
    groups = {
        "examples": (_varied(drawn[right[drawn]], test.labels, EXAMPLES), predicted),
        "mistakes": (_varied(surest[~right[surest]], test.labels, MISTAKES), test.labels),
        "disagreements": (
            _varied(surest[(predicted != other)[surest]], right, DISAGREEMENTS),
            other,
        ),
    }
    rows = np.unique(np.concatenate([chosen for chosen, _ in groups.values()]))
    table = features(work, model, "test", regions=model.projection is not None, subset=rows)
    folder.mkdir()
    seen = {}
    for index, row in enumerate(rows.tolist()):
        seen[row] = Reasoning.about(model, table.take(np.array([index]), masks=True))
        write_bytes(folder / f"{row}.jpg", thumbnail(test.images[row], PHOTO))
    explained = {
        name: [Case(row=row, account=seen[row].account(int(rival[row]))) for row in chosen.tolist()]
        for name, (chosen, rival) in groups.items()
    }
    about = (inspect.getdoc(type(work.recipe.blackbox)) or "").partition("\n")[0]
    write_bytes(folder / EXPLAINED, Cases(blackbox=about, **explained).model_dump_json().encode())


def _varied(rows: Ints, kinds: Ints, most: int) -> Ints:
    """The first row of each kind, then the second of each, and so on."""
    counts: Counter[int] = Counter()
    turns = []
    for kind in kinds[rows].tolist():
        turns.append(counts[kind])
        counts[kind] += 1
    return rows[np.argsort(turns, kind="stable")[:most]]

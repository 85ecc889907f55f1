"""Writing a run's outcome into its folder."""

from collections import defaultdict
from dataclasses import asdict
from itertools import chain, zip_longest
from pathlib import Path

import numpy as np
import safetensors.numpy

from acem_core.concepts.clusters import Dropped
from acem_core.model.saving import save
from acem_core.pictures.exemplars import draw, members
from acem_core.report.cases import write_cases
from acem_core.runs import record
from acem_core.runs.pipeline import Outcome
from acem_core.runs.workspace import Workspace
from acem_core.storage.atomic import write_bytes, write_json

DROPPED_PICTURES = 36


def write_run(folder: Path, work: Workspace, outcome: Outcome, run_id: str | None) -> None:
    recipe, data, model, scores = work.recipe, work.data, outcome.model, outcome.scores
    with work.clock("pictures"):
        _draw_dropped(folder / record.DROPPED, work, outcome.dropped)
        write_cases(folder / record.CASES, work, model, scores)
    with work.clock("save"):
        save(model, folder / record.MODEL)
        write_bytes(folder / record.RECIPE, recipe.to_yaml().encode())
        arrays = vars(scores.test) | {"labels": data.test.labels, "blackbox": scores.blackbox}
        if (weights := model.module.weights()) is not None:
            arrays["weights"] = weights.detach().float().numpy()
        for row, image in enumerate(data.test.images):
            if isinstance(image, np.ndarray):
                arrays[f"pixels/{row}"] = image
        contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
        write_bytes(folder / record.TEST, safetensors.numpy.save(contiguous))
        facts = record.Record(
            name=model.name,
            recipe=recipe.filled(),
            versions=recipe.registry.versions,
            fingerprint=work.checked.fingerprint(),
            classes=list(data.classes),
            concept_ids=list(model.concepts.ids),
            notes=work.notes,
            curves=work.curves,
            interventions=asdict(scores.interventions) if scores.interventions else None,
            matched=scores.matched,
            dropped=[
                record.DroppedCluster(
                    label=data.classes[d.cluster.label],
                    by=d.by,
                    reason=d.reason,
                    members=len(d.cluster),
                )
                for d in outcome.dropped
            ],
            test_files=record.files_of(data.test.images, work.checked.digests["test"]),
            refit=outcome.refit,
            run_id=run_id,
        )
        write_json(folder / record.RECORD, facts.model_dump())
    sizes = {f"data/{name}": len(split) for name, split in data.splits.items()}
    embedded = {"data/embedded": work.store.embedded}
    write_json(folder / record.METRICS, scores.metrics | sizes | embedded | work.clock.metrics())


def _draw_dropped(folder: Path, work: Workspace, dropped: list[Dropped]) -> None:
    """The largest clusters that each filter dropped."""
    by_filter = defaultdict(list)
    for index in sorted(range(len(dropped)), key=lambda index: -len(dropped[index].cluster)):
        by_filter[dropped[index].by].append(index)
    turns = chain.from_iterable(zip_longest(*by_filter.values()))
    chosen = [index for index in turns if index is not None][:DROPPED_PICTURES]
    showings = (members([dropped[index].cluster], work.filter_context) for index in chosen)
    pictures = draw(showings, work.data.train.images, work.runtime.workers)
    for index, picture in zip(chosen, pictures, strict=True):
        folder.mkdir(exist_ok=True)
        (folder / f"{index}.jpg").write_bytes(picture)

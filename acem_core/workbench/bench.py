"""One run on the workbench: its test images, and the questions that the page asks of its model."""

from collections.abc import Mapping
from functools import lru_cache
from threading import Lock
from typing import Any, Literal, TypeAlias

import numpy as np

from acem_core.data.images import AnyImage
from acem_core.errors import AcemError
from acem_core.explaining.explanation import Explanation
from acem_core.explaining.reasoning import Reasoning
from acem_core.model.concepts import Concepts
from acem_core.report.usage import Usage
from acem_core.runs.origin import IF_MOVED
from acem_core.runs.record import Run
from acem_core.storage.keys import digest
from acem_core.workbench.guard import MAX_UPLOAD
from acem_core.workbench.uploads import Uploads

Selection: TypeAlias = Literal["all", "mistakes", "disagreements", "unsure"]
REMEMBERED = 8


class Bench:
    """An image goes by a key: a test image's row, or what `Uploads.add` returned."""

    def __init__(self, run: Run, uploads: Uploads) -> None:
        self.classes = run.record.classes  # First, so that any other folder is named as no run.
        self.run, self.model, self.uploads = run, run.model, uploads
        self.key = digest(str(run.folder), run.metrics)
        """Tells this run from any other, even a later one in the same folder."""
        self.usage = Usage(run)
        self._backbone = Lock()
        self._explained = lru_cache(REMEMBERED)(lambda key: self.model.explain(self.image(key)))

    @property
    def concepts(self) -> Concepts:
        self.model.concepts.read_names()  # Another program may have named some.
        return self.model.concepts

    def overview(self) -> dict[str, Any]:
        concepts = self.concepts
        return {
            "key": self.key,
            "name": self.model.name,
            "folder": str(self.run.folder),
            "accuracy": self.run.metrics["test/accuracy"],
            "classes": self.classes,
            "concepts": [
                each | {"pictured": each["id"] in concepts.exemplars}
                for each in self.usage.concepts(concepts)
            ],
            "maxUpload": MAX_UPLOAD,
        }

    def browse(self, selection: Selection, label: int | None) -> list[list[int]]:
        """Each image's row, true class and predicted class."""
        test = self.run.test
        labels, predicted = test["labels"], test["predicted"]
        # Shuffled, or else the first page would hold a single class.
        rows = np.random.default_rng(0).permutation(len(labels))
        if selection == "unsure":
            rows = np.argsort(test["confidence"], kind="stable")
        elif selection != "all":
            other = labels if selection == "mistakes" else test["blackbox"]
            rows = rows[(predicted != other)[rows]]
        rows = rows if label is None else rows[labels[rows] == label]
        listed: list[list[int]] = np.column_stack([rows, labels[rows], predicted[rows]]).tolist()
        return listed

    def image(self, key: str) -> AnyImage:
        if (row := self._row(key)) is None:
            return self.uploads.get(key)
        if (image := self.run.test_image(row)) is None:
            raise AcemError(
                f"{self.run.test_name(row)} has been moved or changed since the run. {IF_MOVED} "
                "You can still upload an image."
            )
        return image

    def explain(self, key: str, changes: Mapping[int, float]) -> Explanation:
        with self._backbone:
            detected: Explanation = self._explained(key)
        return detected.intervene(changes)

    def question(self, key: str, changes: Mapping[int, float], also: list[int]) -> dict[str, Any]:
        explanation = self.explain(key, changes)
        seen, classes = explanation.reasoning, self.classes
        return self._about(key) | {
            "account": explanation.account,
            "untouched": classes[int(self.explain(key, {}).reasoning.scores.argmax())],
            "also": [seen.reason(self.model.concepts.position(id)) for id in also],
            "check": self._check(seen),
        }

    def _check(self, seen: Reasoning) -> dict[str, Any] | None:
        if (position := seen.worth_checking()) is None:
            return None
        outcomes = {}
        for name, scores in (("present", seen.if_present), ("absent", seen.if_absent)):
            probability, label = scores[position].softmax(0).max(0)
            outcomes[name] = self.classes[int(label)], float(probability)
        return {"reason": seen.reason(position), **outcomes}

    def _about(self, key: str) -> dict[str, str | None]:
        if (row := self._row(key)) is None:
            return {"file": "Your upload", "truth": None, "blackbox": None}
        return {
            "file": self.run.test_name(row),
            "truth": self.classes[self.run.test["labels"][row]],
            "blackbox": self.classes[self.run.test["blackbox"][row]],
        }

    def _row(self, key: str) -> int | None:
        known = key.isdecimal() and len(key) < 12 and int(key) < len(self.run.record.test_files)
        return int(key) if known else None

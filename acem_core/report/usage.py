"""How a run's concepts are used on its test images."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from acem_core.arrays import Floats, Ints
from acem_core.model.concepts import Concepts
from acem_core.model.loading import read_concepts
from acem_core.model.manifest import Manifest
from acem_core.runs.record import MODEL, Run

PER_CLASS, PER_CONCEPT = 12, 4
LEAST = 0.05
GOOD_MATCH = 0.9


def current_concepts(run: Run) -> Concepts:
    """With the names as they are on disk now. It opens no network and needs no plugin."""
    return read_concepts(run.folder / MODEL, Manifest.read(run.folder / MODEL))


@dataclass(frozen=True)
class Usage:
    run: Run

    @cached_property
    def weighted(self) -> bool:
        """Whether classes are described by the head's own weights, or else by contributions."""
        return "weights" in self.run.test and bool((self.run.test["weights"] >= 0).all())

    @cached_property
    def strength(self) -> Floats:
        """(classes, K) what a concept adds to a class's score."""
        test = self.run.test
        if self.weighted:
            return test["weights"]
        return self._by_class(test["contributions"], test["predicted"])

    @cached_property
    def found(self) -> Floats:
        """(classes, K) the share of a class's images in which a concept is present."""
        return self._by_class(self.run.test["probabilities"] > 0.5, self.run.test["labels"])

    @cached_property
    def order(self) -> list[int]:
        """Positions, from the concept that contributes most to an average decision."""
        used = np.abs(self.run.test["contributions"]).mean(0)
        return list(map(int, np.argsort(-used, kind="stable")))

    def concepts(self, concepts: Concepts) -> list[dict[str, Any]]:
        present = (self.run.test["probabilities"] > 0.5).mean(0)
        # Every annotation is matched with some concept, so a poor matching would mislead.
        good = self.run.metrics.get("concepts/matched_f1", 0) >= GOOD_MATCH
        matched = {id: name for name, id in self.run.record.matched.items() if good}
        return [
            {
                "id": (id := concepts.ids[at]),
                "name": concepts.given.get(id, ""),
                "matches": matched.get(id),
                "present": round(float(present[at]), 4),
                "classes": _top(self.strength[:, at], PER_CONCEPT),
                "classCount": int((self.strength[:, at] >= LEAST).sum()),
            }
            for at in self.order
        ]

    def classes(self) -> list[dict[str, Any]]:
        test, record = self.run.test, self.run.record
        counts = np.bincount(test["labels"], minlength=len(record.classes))
        right = np.bincount(test["labels"], test["labels"] == test["predicted"], len(counts))
        return [
            {
                "name": name,
                "images": int(counts[label]),
                "right": int(right[label]),
                "conceptCount": int((self.strength[label] >= LEAST).sum()),
                "concepts": [
                    {
                        "id": record.concept_ids[at],
                        "adds": round(float(self.strength[label, at]), 2),
                        "found": round(float(self.found[label, at]), 3),
                    }
                    for at in self._telling(label)
                ],
            }
            for label, name in enumerate(record.classes)
        ]

    def _telling(self, label: int) -> list[int]:
        """The concepts that add most to a class's score in its own images, the strongest first."""
        used = _top(self.strength[label], len(self.strength[label]))
        adds = self.strength[label] * (self.found[label] if self.weighted else 1)
        kept = set(sorted(used, key=lambda at: -adds[at])[:PER_CLASS])
        return [at for at in used if at in kept]

    def _by_class(self, values: Any, labels: Ints) -> Floats:
        totals = np.zeros((len(self.run.record.classes), values.shape[1]), np.float32)
        for label in np.unique(labels):
            totals[label] = values[labels == label].mean(0)
        return totals


def _top(amounts: Floats, most: int) -> list[int]:
    return [int(at) for at in np.argsort(-amounts, kind="stable")[:most] if amounts[at] >= LEAST]

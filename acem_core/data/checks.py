"""Checks that data can train a sound model, before any training starts."""

from dataclasses import dataclass, replace

import numpy as np

from acem_core.data.dataset import Data
from acem_core.data.survey import Finding, survey
from acem_core.errors import AcemError, listed
from acem_core.storage.keys import digest


@dataclass(frozen=True)
class CheckedData:
    data: Data
    digests: dict[str, list[str]]
    """For each split, the content digest of each image."""

    def fingerprint(self, *splits: str) -> str:
        """Of the images and labels of these splits, or of all."""
        chosen = splits or self.digests
        return digest(
            self.data.classes, [(self.digests[s], self.data.splits[s].labels) for s in chosen]
        )

    def annotations(self) -> str:
        """The digest of what `fingerprint` leaves out, but a run's figures and names depend on."""
        data = self.data
        arrays = [(split.concepts, split.boxes, split.parts) for split in data.splits.values()]
        return digest(arrays, data.concept_names, data.concepts_per_image, data.part_names)


def check(data: Data, skip_damaged: bool) -> CheckedData:
    everything = iter(survey([image for split in data.splits.values() for image in split.images]))
    found = {name: [next(everything) for _ in split.images] for name, split in data.splits.items()}
    damaged = [
        f"  {image}: {finding.problem}"
        for name, split in data.splits.items()
        for image, finding in zip(split.images, found[name], strict=True)
        if finding.problem
    ]
    notes = list(data.notes)
    if damaged:
        listing = "\n".join(sorted(damaged))
        if not skip_damaged:
            raise AcemError(
                f"These images cannot be read:\n{listing}\n"
                "Repair or remove them, or set images.skip_damaged=true."
            )
        notes.append(f"Skipped images that cannot be read:\n{listing}")
        train, val, test = (
            split.take(np.flatnonzero([not finding.problem for finding in found[name]]))
            for name, split in data.splits.items()
        )
        data = replace(data, train=train, val=val, test=test)
        found = {name: [f for f in findings if not f.problem] for name, findings in found.items()}
    notes += _check_classes(data) + _tiny_classes(data) + _copies(data, found)
    digests = {name: [finding.content for finding in found[name]] for name in found}
    return CheckedData(replace(data, notes=tuple(notes)), digests)


def _check_classes(data: Data) -> list[str]:
    if len(data.classes) < 2:
        raise AcemError(
            f"A classifier needs two or more classes, but the data has {list(data.classes)}. "
            "Check that dataset.path holds a folder, or a label, for each class."
        )

    def absent(split: str) -> str:
        present = set(data.splits[split].labels.tolist())
        return ", ".join(f"'{name}'" for i, name in enumerate(data.classes) if i not in present)

    if missing := absent("train"):
        raise AcemError(
            f"No training image has the class {missing}. Add some, or remove the class from the "
            "other splits; check that it is spelt the same in each."
        )
    for name, split in data.splits.items():
        if not len(split):
            raise AcemError(
                f"The {name} split is empty: there are too few different images. "
                "Give each class at least three, and better twenty. Images in one group count as "
                "one, since they stay in one split."
            )
    if missing := absent("test"):
        return [f"No test image has the class {missing}, so the test figures say nothing of it."]
    return []


def _tiny_classes(data: Data) -> list[str]:
    """A mistyped label looks like this."""
    sizes = np.bincount(np.concatenate([split.labels for split in data.splits.values()]))
    if tiny := [repr(data.classes[index]) for index in np.flatnonzero(sizes < 3)]:
        return [
            f"Fewer than three images have the class {listed(tiny)}. If that is a "
            "misspelling of another class, correct it; otherwise add images."
        ]
    return []


def _copies(data: Data, found: dict[str, list[Finding]]) -> list[str]:
    first: dict[str, tuple[str, int]] = {}
    across, conflicts = [], []
    for name, split in data.splits.items():
        for row, finding in enumerate(found[name]):
            other, other_row = first.setdefault(finding.look, (name, row))
            pair = f"{_name(data, name, row)} = {_name(data, other, other_row)}"
            if other != name:
                across.append(pair)
            elif split.labels[row] != split.labels[other_row]:
                conflicts.append(pair)
    headings = (
        "Identical images are in more than one split, which flatters the scores",
        "Identical images have different classes",
    )
    return [
        f"{heading} ({len(pairs)}):\n  " + listed(pairs, "\n  ")
        for heading, pairs in zip(headings, (across, conflicts), strict=True)
        if pairs
    ]


def _name(data: Data, split: str, row: int) -> str:
    image = data.splits[split].images[row]
    return f"{split} image {row}" if isinstance(image, np.ndarray) else str(image)

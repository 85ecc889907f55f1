"""A model's concepts as people refer to them: ids, names and exemplars."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

import torch
from filelock import FileLock
from torch import Tensor

from acem_core.errors import AcemError, nearest
from acem_core.storage.atomic import write_json

Interventions: TypeAlias = Mapping[int | str, float] | Mapping[int, float] | Mapping[str, float]
"""Values from 0 to 1, by concept id or name."""

NAMES = "names.json"
MAX_NAME = 200
IDS = r"\d+(, ?\d+)*"
"""One id or several, as typed. No name may look like this."""


@dataclass
class Concepts:
    ids: tuple[int, ...]
    """In the order of the head's outputs. An id keeps its meaning through a refit."""
    given: dict[int, str] = field(default_factory=dict)
    """The names that a person, or the data set, gave."""
    exemplars: Mapping[int, bytes] = field(default_factory=dict)
    """For each id, a JPEG strip of square tiles that show the concept in training images."""
    seen_in: tuple[int, ...] = ()
    """In how many of the run's test images each was present, out of `test_images`."""
    test_images: int = 0
    folder: Path | None = None
    """Of the saved model, where new names are written."""

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def names(self) -> list[str]:
        return [self.given.get(id, f"concept {id}") for id in self.ids]

    def position(self, concept: int | str) -> int:
        """Where a concept, given by id or by name in any case, stands in the head's outputs."""
        text = str(concept).strip()
        if not self.ids:
            raise AcemError("This model is a black box: it has no concepts.")
        if text.isdecimal() and int(text) in self.ids:
            return self.ids.index(int(text))
        for names in (self.names, [f"concept {id}" for id in self.ids]):
            if text.casefold() in (folded := [name.casefold() for name in names]):
                return folded.index(text.casefold())
        advice = f"Its ids lie between {min(self.ids)} and {max(self.ids)}."
        if text.isdecimal() and int(text) < max(self.ids):
            advice = "A refit has removed it."
        elif self.given and not text.isdecimal():
            advice = f"{advice} {nearest(text, self.given.values())}"
        raise AcemError(f"The model has no concept '{text}'. {advice}")

    def interventions(self, values: Interventions | None) -> Tensor | None:
        """(1, K), NaN for the concepts that are left alone."""
        if not isinstance(values, Mapping | None):
            raise AcemError(
                f'Interventions map ids or names to values, as in {{"3": 1}}, not {values!r:.80}.'
            )
        if not values:
            return None
        row = torch.full((1, len(self)), torch.nan)
        chosen: dict[int, float] = {}
        for concept, value in values.items():
            if isinstance(value, str | list | dict | None) or not 0 <= value <= 1:
                raise AcemError(f"Concept '{concept}' can be set from 0 to 1, not to {value!r}.")
            position = self.position(concept)
            if chosen.setdefault(position, value) != value:
                raise AcemError(f"Concept {self.ids[position]} is set twice, to different values.")
            row[0, position] = float(value)
        return row

    def rename(self, concept: int | str, name: str) -> None:
        """Name a concept and save the name at once. An empty name removes it."""
        id, name = self.ids[self.position(concept)], " ".join(name.split())
        if not any(map(str.isprintable, name.replace(" ", ""))):  # Such as a zero-width space.
            name = ""
        if len(name) > MAX_NAME or re.fullmatch(f"(?i)(concept )?{IDS}", name):
            raise AcemError(f"A name has at most {MAX_NAME} characters, and cannot look like ids.")
        if self.folder is None:
            return self._rename(id, name)
        with FileLock(self.folder / ".names.lock"):
            self.read_names()  # Another program may have named others meanwhile.
            self._rename(id, name)
            write_json(self.folder / NAMES, self.given)

    def adopt_names(self, parent: "Concepts") -> bool:
        """Take and save the names that `parent` has for these ids. Says whether any changed."""
        assert self.folder is not None
        before = self.given
        self.given = {id: name for id, name in parent.given.items() if id in self.ids}
        write_json(self.folder / NAMES, self.given)
        return self.given != before

    def read_names(self) -> None:
        assert self.folder is not None
        try:
            stored = json.loads((self.folder / NAMES).read_bytes())
            self.given = {int(id): str(name) for id, name in stored.items()}
        except (OSError, ValueError, AttributeError) as error:
            raise AcemError(
                f"Cannot read {self.folder / NAMES}: {error}. Restore it, or write {{}} into it."
            ) from None

    def _rename(self, id: int, name: str) -> None:
        others = {other: given for other, given in self.given.items() if other != id}
        if name.casefold() in (given.casefold() for given in others.values()):
            raise AcemError(f"Another concept is already named '{name}'. Choose another name.")
        self.given = others | ({id: name} if name else {})

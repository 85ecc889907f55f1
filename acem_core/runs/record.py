"""A run folder: what a run leaves behind, and reading it back."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel
from safetensors import SafetensorError
from safetensors.numpy import load_file

from acem_core.components.registry import Registry, installed
from acem_core.data.dataset import ImageSource
from acem_core.data.images import content_digest
from acem_core.errors import AcemError
from acem_core.explaining.account import Account
from acem_core.storage.atomic import write_json
from acem_core.storage.blobs import Arrays

if TYPE_CHECKING:
    from acem_core.model.model import Model

FORMAT = 1
RECIPE, METRICS, RECORD, MODEL = "recipe.yaml", "metrics.json", "run.json", "model"
TEST, DROPPED, REPORT = "test.safetensors", "dropped", "report.html"
CASES, EXPLAINED = "cases", "explained.json"


class DroppedCluster(BaseModel):
    label: str
    by: str
    reason: str
    members: int
    """If `dropped/POSITION.jpg` exists, it shows some of them."""


class Refit(BaseModel):
    parent: str
    """The parent's folder."""
    parent_run_id: str | None
    dropped: list[int]
    """The ids rejected so far, by this refit and those before it."""


class Record(BaseModel):
    """`run.json`"""

    format: int = FORMAT
    name: str
    recipe: dict[str, Any]
    versions: dict[str, str]
    fingerprint: str
    classes: list[str]
    concept_ids: list[int]
    notes: list[str]
    curves: dict[str, list[dict[str, float]]]
    """By role, "head" or "blackbox", the figures of each epoch."""
    interventions: dict[str, list[float]] | None
    """`counts`, and the accuracy after that many, in `random` and in `uncertain` order."""
    matched: dict[str, int]
    dropped: list[DroppedCluster]
    test_files: list[tuple[str, str] | None]
    """Each test image's path and content digest; None where `test.safetensors` has its pixels."""
    refit: Refit | None = None
    run_id: str | None = None
    """In MLflow."""


def files_of(images: Sequence[ImageSource], digests: Sequence[str]) -> list[tuple[str, str] | None]:
    """As `Record.test_files` holds them."""
    pairs = zip(images, digests, strict=True)
    return [(str(image), digest) if isinstance(image, Path) else None for image, digest in pairs]


class Case(BaseModel):
    row: int
    """Among the test images. `cases/ROW.jpg` is a small copy."""
    account: Account


class Cases(BaseModel):
    """`cases/explained.json`: the decisions that the report explains."""

    examples: list[Case]
    mistakes: list[Case]
    """Contrasted with the true class."""
    disagreements: list[Case]
    """Contrasted with the black box's class."""
    blackbox: str
    """What the black box is, in a sentence."""


@dataclass(frozen=True)
class Run:
    """A finished run, read from its folder."""

    folder: Path
    registry: Registry = field(default_factory=installed, repr=False, compare=False)

    @cached_property
    def record(self) -> Record:
        content = self._json(RECORD)
        try:
            if content["format"] > FORMAT:
                raise AcemError(f"{self.folder} was written by a newer ACEM. Upgrade to open it.")
            return Record.model_validate(content)
        except (ValueError, KeyError, TypeError) as error:
            raise self._damaged(RECORD, error) from None

    @cached_property
    def metrics(self) -> dict[str, float]:
        return dict(self._json(METRICS))

    @cached_property
    def cases(self) -> Cases:
        name = f"{CASES}/{EXPLAINED}"
        try:
            return Cases.model_validate(self._json(name))
        except ValueError as error:
            raise self._damaged(name, error) from None

    @cached_property
    def model(self) -> "Model":
        from acem_core.model.loading import load

        return load(self.folder / MODEL, components=[e.value for e in self.registry.components])

    @cached_property
    def test(self) -> Arrays:
        """For the N test images: `labels`, `predicted`, `confidence` and `blackbox` (N,), and the
        concepts' `probabilities` and `contributions` to the predicted class (N, K). For a linear
        head, also its `weights` (classes, K)."""
        try:
            return load_file(self.folder / TEST)
        except (OSError, SafetensorError) as error:
            raise self._damaged(TEST, error) from None

    def test_image(self, row: int) -> ImageSource | None:
        """None if the file has since been moved or changed."""
        if (file := self.record.test_files[row]) is None:
            return self.test[f"pixels/{row}"]
        path = Path(file[0])
        return path if path.is_file() and content_digest(path) == file[1] else None

    def test_name(self, row: int) -> str:
        """Enough of a test image's path to recognise it by."""
        file = self.record.test_files[row]
        return "/".join(Path(file[0]).parts[-2:]) if file else f"Test image {row}"

    def set_run_id(self, run_id: str) -> None:
        self.record.run_id = run_id
        write_json(self.folder / RECORD, self.record.model_dump())

    def _json(self, name: str) -> Any:
        if not (self.folder / RECORD).is_file():
            raise AcemError(f"{self.folder} is not a run folder. Give one that `acem run` wrote.")
        try:
            return json.loads((self.folder / name).read_bytes())
        except (OSError, ValueError) as error:
            raise self._damaged(name, error) from None

    def _damaged(self, name: str, error: Exception) -> AcemError:
        return AcemError(f"{self.folder / name} is missing or damaged: {error}")

"""Everything that a head is fitted on."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, TypeVar

import numpy as np
import torch
from torch import Tensor

from acem_core.arrays import Bools, Ints
from acem_core.concepts.bank import ConceptBank
from acem_core.features.batch import Features
from acem_core.features.network import Network, as_input
from acem_core.features.runtime import Runtime
from acem_core.features.table import FeatureTable
from acem_core.heads.bottleneck import Bottleneck, Shape, Targets
from acem_core.heads.training import Training
from acem_core.recipe.sections import TrainingSettings

if TYPE_CHECKING:
    from acem_core.heads.blackbox import BlackBox

B = TypeVar("B", bound=Bottleneck)
Curve: TypeAlias = list[dict[str, float]]
"""The figures of each epoch."""

MAX_CONCEPT_WEIGHT = 20.0


@dataclass(frozen=True)
class Examples:
    features: FeatureTable
    labels: Ints
    """(N,)"""
    concepts: Bools
    """(N, K) the concept labels: discovered, annotated or random, as the recipe says."""

    def __len__(self) -> int:
        return len(self.labels)


@dataclass(frozen=True)
class Parent:
    """The model that is being refitted without the concepts that a user rejected.

    The new module's first concepts must continue the kept ones, in order, so that their ids and
    names carry over. The task's bank and concept labels already leave out what was rejected, and
    the rejected cues have been erased from its features.
    """

    module: Bottleneck
    kept: Ints
    """The parent's concepts that stay, as positions among its K."""


@dataclass
class Task:
    shape: Shape
    train: Examples
    val: Examples
    settings: TrainingSettings
    runtime: Runtime
    seed: int
    """torch is seeded with it before `Head.fit` is called."""
    classes: tuple[str, ...] = ()
    bank: ConceptBank | None = None
    """None when the concepts are annotated or random."""
    count: int | None = None
    """The recipe's `concepts.count`, unless it is `auto`, for heads that merge concepts anew."""
    blackbox: Callable[[], BlackBox] | None = None
    parent: Parent | None = None
    encoder: Network | None = None
    """Set when it is trained with the head; read batches through `inputs` then."""
    encoder_rate: float = 1.0
    checkpoints: Path | None = None
    curve: Curve = field(default_factory=list)
    """Append a mapping an epoch, such as `{"train/loss": 0.3}`, to have it drawn in MLflow."""
    notes: list[str] = field(default_factory=list)
    """Append what the user should know, such as an option that could not be met."""
    on_checkpoint: Callable[[Curve], None] = lambda curve: None
    _trainings: int = 0

    def train_module(self, module: B, settings: TrainingSettings | None = None) -> B:
        """Minimise `module.loss` with AdamW and keep the epoch with the least validation loss.
        An interrupted run resumes from its last checkpoint."""
        self._trainings += 1
        Training(self, module, settings or self.settings, f"checkpoint{self._trainings}").run()
        return module

    def inputs(self, examples: Examples, rows: Ints) -> Features:
        """A batch on the task's device, passed through the encoder if that is being trained."""
        features = examples.features.take(rows).to(self.runtime.device)
        if self.encoder is None:
            return features
        vector = self.encoder(as_input(features.pixels, self.runtime.device)).vector
        return replace(features, image=vector)

    def targets(self, examples: Examples, rows: Ints) -> Targets:
        device = self.runtime.device
        labels = torch.from_numpy(examples.labels[rows]).to(device)
        concepts = torch.from_numpy(examples.concepts[rows]).to(device, torch.float32)
        return Targets(labels, concepts, self.class_weights, self.concept_weights)

    @cached_property
    def class_weights(self) -> Tensor:
        counts = np.bincount(self.train.labels, minlength=self.shape.classes).clip(min=1)
        weights = counts.mean() / counts if self.settings.balance else np.ones(len(counts))
        return torch.tensor(weights, dtype=torch.float32, device=self.runtime.device)

    @cached_property
    def concept_weights(self) -> Tensor:
        """N / positives - 1, as in CEM, capped so that near-constant concepts stay in bounds."""
        ratio = len(self.train) / self.train.concepts.sum(0).clip(min=1) - 1
        # With next to no weight, a concept that is always present would be free to carry the class.
        weights = np.where(ratio > 0, ratio, np.inf).clip(
            1 / MAX_CONCEPT_WEIGHT, MAX_CONCEPT_WEIGHT
        )
        return torch.tensor(weights, dtype=torch.float32, device=self.runtime.device)

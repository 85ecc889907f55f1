"""The training loop: AdamW on a cosine schedule, early stopping, and checkpoints."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from acem_core.errors import AcemError
from acem_core.heads.bottleneck import Bottleneck
from acem_core.heads.optimiser import AdamW
from acem_core.progress import note, progress
from acem_core.recipe.sections import TrainingSettings
from acem_core.storage.blobs import find_blobs, read_blob, write_blob
from acem_core.storage.tensors import section, to_arrays

if TYPE_CHECKING:
    from acem_core.heads.task import Task

CHECKPOINT_SECONDS = 3.0
"""Epochs that are quicker than this are cheaper to redo than to save."""
MIN_STEPS = 8
"""Batches shrink on small data so that an epoch still takes this many steps."""


class Training:
    def __init__(self, task: Task, head: Bottleneck, settings: TrainingSettings, name: str) -> None:
        self.task, self.head, self.settings, self.name = task, head, settings, name
        self.modules = nn.ModuleDict({"head": head})
        rates = {"head": settings.learning_rate}
        if task.encoder is not None:
            self.modules["encoder"] = task.encoder
            rates["encoder"] = settings.learning_rate * task.encoder_rate
        self.modules.to(task.runtime.device)
        self.optimisers = [
            AdamW(self.modules[part].parameters(), rate, settings.weight_decay)
            for part, rate in rates.items()
        ]
        count = len(task.train)
        self.steps = max(min(MIN_STEPS, count // 4), math.ceil(count / settings.batch_size))
        self.steps = max(1, min(self.steps, count // 2))
        self.curve: list[dict[str, float]] = []
        self.best: dict[str, Tensor] = {}

    def run(self) -> None:
        self._resume()
        saved = time.monotonic()
        with progress("Training", self.settings.epochs) as advance:
            advance(len(self.curve))
            while len(self.curve) < self.settings.epochs and self._stale() < self.settings.patience:
                self.curve.append({"train/loss": self._epoch(len(self.curve)), **self._validate()})
                if not all(map(math.isfinite, self.curve[-1].values())):
                    raise AcemError("Training diverged. Lower training.learning_rate.")
                if self._stale() == 0:
                    self.best = {k: v.clone() for k, v in self.modules.state_dict().items()}
                if time.monotonic() - saved > CHECKPOINT_SECONDS:
                    self._checkpoint()
                    self.task.on_checkpoint(self.task.curve + self.curve)
                    saved = time.monotonic()
                advance(1)
        self.modules.load_state_dict(self.best)
        self.modules.eval()
        self.task.notes += self._remarks()
        self.task.curve += self.curve
        torch.manual_seed(self.task.seed)  # What follows must not depend on where we resumed.

    def step(self, rows: np.typing.NDArray[np.int64], schedule: float = 1) -> Tensor:
        task = self.task
        with task.runtime.autocast():
            loss = self.head.loss(task.inputs(task.train, rows), task.targets(task.train, rows))
        loss.backward()
        for optimiser in self.optimisers:
            optimiser.step(schedule)
        return loss.detach()

    def _epoch(self, epoch: int) -> float:
        # Seeding each epoch afresh makes a resumed run repeat an undisturbed one.
        generator = np.random.default_rng([self.task.seed, epoch])
        torch.manual_seed(int(generator.integers(2**63)))
        self.modules.train()
        losses = []
        order = generator.permutation(len(self.task.train))
        for index, rows in enumerate(np.array_split(order, self.steps)):
            done = epoch * self.steps + index
            cosine = (1 + math.cos(math.pi * done / (self.settings.epochs * self.steps))) / 2
            losses.append(self.step(rows, cosine * min(1, (done + 1) / 10)))
        return float(torch.stack(losses).mean())

    @torch.no_grad()
    def _validate(self) -> dict[str, float]:
        task, loss, correct = self.task, 0.0, 0
        self.modules.eval()
        batches = math.ceil(len(task.val) / self.settings.batch_size)
        for rows in np.array_split(np.arange(len(task.val)), batches):
            features, targets = task.inputs(task.val, rows), task.targets(task.val, rows)
            loss += float(self.head.loss(features, targets)) * len(rows)
            predicted = self.head.classify(self.head.detect(features)).argmax(1)
            correct += int((predicted == targets.labels).sum())
        return {"val/loss": loss / len(task.val), "val/accuracy": correct / len(task.val)}

    def _remarks(self) -> Iterator[str]:
        kept, accuracies = len(self.curve) - self._stale(), [e["val/accuracy"] for e in self.curve]
        if max(accuracies) - accuracies[kept - 1] > max(0.1, len(self.task.val) ** -0.5):
            yield (
                f"Training kept epoch {kept} of {len(self.curve)}, which had the lowest validation "
                f"loss. It got {accuracies[kept - 1]:.0%} of those images right, and another "
                f"{max(accuracies):.0%}. Try a lower training.learning_rate or head.concept_weight."
            )

    def _stale(self) -> int:
        """Epochs since the best one."""
        losses = [epoch["val/loss"] for epoch in self.curve]
        return len(losses) - 1 - int(np.argmin(losses)) if losses else 0

    def _checkpoint(self) -> None:
        if (folder := self.task.checkpoints) is None:
            return
        arrays = to_arrays(self.modules.state_dict(), "now") | to_arrays(self.best, "best")
        arrays |= to_arrays(self._moments(), "adamw")
        newest = write_blob(folder, self.name, arrays, self.curve)
        for older in set(find_blobs(folder, self.name)) - {newest}:
            older.unlink()

    def _resume(self) -> None:
        stored = self.task.checkpoints and read_blob(self.task.checkpoints, self.name)
        if not stored:
            return
        arrays, self.curve = stored
        self.modules.load_state_dict(section(arrays, "now"))
        self.best = section(arrays, "best")
        moments = self._moments()
        for name, tensor in section(arrays, "adamw").items():
            moments[name].copy_(tensor)
        note(f"Resuming training after epoch {len(self.curve)}.")

    def _moments(self) -> dict[str, Tensor]:
        tensors = (t for each in self.optimisers for state in each.state for t in state)
        return {str(index): tensor for index, tensor in enumerate(tensors)}

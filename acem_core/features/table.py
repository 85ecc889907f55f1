"""The features of many images, read a batch at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from acem_core.arrays import Ints
from acem_core.features.batch import Features
from acem_core.storage.blobs import Arrays

BATCH_IMAGES, BATCH_VALUES = 64, 2**21
"""Larger batches leave the processor's cache, and are given fresh pages of memory each time."""


class Rows(Protocol):
    """An extractor's arrays, wherever they are kept."""

    def __len__(self) -> int: ...
    def names(self) -> list[str]: ...
    def take(self, name: str, rows: Ints) -> NDArray[Any]: ...


@dataclass(frozen=True)
class MemoryRows:
    arrays: Arrays

    def __len__(self) -> int:
        return len(next(iter(self.arrays.values())))

    def names(self) -> list[str]:
        return list(self.arrays)

    def take(self, name: str, rows: Ints) -> NDArray[Any]:
        return self.arrays[name][rows]


@dataclass(frozen=True)
class FeatureTable:
    image_rows: Rows | None = None
    segment_rows: Rows | None = None
    projection: Callable[[Tensor, Tensor], Tensor] | None = None
    erasure: Callable[[Features], Features] | None = None

    def __len__(self) -> int:
        return len(self.image_rows or self.segment_rows or ())

    def only(self, reads: frozenset[str] | set[str]) -> Self:
        """A table that reads just "image" or just "segments"."""
        return replace(
            self,
            image_rows=self.image_rows if "image" in reads else None,
            segment_rows=self.segment_rows if "segments" in reads else None,
        )

    def take(self, rows: Ints, masks: bool = False) -> Features:
        found: dict[str, Tensor] = {}
        if self.image_rows is not None:
            for stored, name in self._image_names.items():
                tensor = torch.from_numpy(self.image_rows.take(stored, rows))
                found[name] = tensor if name == "pixels" else tensor.float()
        if self.segment_rows is not None:
            found |= self._segments(self.segment_rows, rows, masks)
        return self.erasure(Features(**found)) if self.erasure else Features(**found)

    def batches(
        self, rows: Ints | None = None, size: int | None = None, masks: bool = False
    ) -> Iterator[tuple[Ints, Features]]:
        """The rows of each batch, and their features. By default a batch is a few megabytes."""
        rows = np.arange(len(self)) if rows is None else rows
        size = size or self._batch_size
        for start in range(0, len(rows), size):
            yield rows[start : start + size], self.take(rows[start : start + size], masks)

    @cached_property
    def _batch_size(self) -> int:
        if not self.segment_rows:
            return BATCH_IMAGES
        first = self.segment_rows.take("segments", np.arange(1))
        return int(np.clip(BATCH_VALUES // first.size, 1, BATCH_IMAGES))

    @cached_property
    def _image_names(self) -> dict[str, str]:
        names = {"vector": "image", "logits": "logits", "pixels": "pixels"}
        stored = self.image_rows.names() if self.image_rows else []
        return {name: names[name] for name in names if name in stored}

    def _segments(self, stored: Rows, rows: Ints, masks: bool) -> dict[str, Tensor]:
        areas = stored.take("areas", rows)
        # Padding beyond the batch's own needs would make results depend on how shards were cut.
        count = int(np.flatnonzero(areas.any(0)).max(initial=0)) + 1
        segments = torch.from_numpy(stored.take("segments", rows)[:, :count]).float()
        positions = torch.from_numpy(stored.take("positions", rows)[:, :count])
        whole = torch.from_numpy(stored.take("vector", rows)).float()
        salience = torch.zeros(segments.shape[:2])
        if whole.shape[1] == segments.shape[2]:
            lengths = segments.norm(dim=2) * whole.norm(dim=1, keepdim=True)
            salience = (segments @ whole[..., None])[..., 0] / lengths.clamp(min=1e-12)
        found = {
            "segments": self.projection(segments, positions) if self.projection else segments,
            "whole": whole,
            "salience": salience,
            "areas": torch.from_numpy(areas[:, :count]),
            "positions": positions,
        }
        if masks:
            width = int(stored.take("width", rows[:1])[0])
            bits = np.unpackbits(stored.take("masks", rows)[:, :count], axis=-1, count=width)
            found["masks"] = torch.from_numpy(bits.view(bool))
        return found

"""An extractor's results in the cache, in shards, found by each image's content."""

from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from acem_core.arrays import Ints
from acem_core.data.dataset import ImageSource
from acem_core.errors import AcemError
from acem_core.features.extractor import Extractor, concatenate, join
from acem_core.features.parallel import extract, ordered
from acem_core.progress import progress
from acem_core.storage.blobs import Arrays, find_blobs, keep_if_whole, read_facts, write_blob
from acem_core.storage.cache import Cache

IN_MEMORY_BYTES = 256 * 2**20
"""An array of a split up to this size is read once; a larger one streams from disk."""
WRITERS = 2
"""Threads that write shards in the background, so that a GPU does not wait for the disk."""


@dataclass
class ShardRows:
    """The stored arrays of N images."""

    files: list[Path]
    places: Ints
    """(N, 2) each image's file and its row there."""
    _loaded: dict[str, NDArray[Any] | None] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.places)

    def names(self) -> list[str]:
        with safe_open(self.files[0], "np") as file:
            return list(file.keys())

    def take(self, name: str, rows: Ints) -> NDArray[Any]:
        if name not in self._loaded:
            fits = self._read(name, rows[:1]).nbytes * len(self) <= IN_MEMORY_BYTES
            self._loaded[name] = self._read(name, np.arange(len(self))) if fits else None
        loaded = self._loaded[name]
        return self._read(name, rows) if loaded is None else loaded[rows]

    def _read(self, name: str, rows: Ints) -> NDArray[Any]:
        files, offsets = self.places[rows].T
        order = np.argsort(files, kind="stable")
        parts = []
        for group in np.split(order, np.flatnonzero(np.diff(files[order])) + 1):
            with safe_open(self.files[files[group[0]]], "np") as file:
                stored = file.get_slice(name)
                parts += [stored[offset : offset + 1] for offset in offsets[group].tolist()]
        return concatenate([parts[index] for index in np.argsort(order)])


class ShardStore:
    def __init__(self, cache: Cache) -> None:
        self.cache = cache
        self.embedded = 0
        """How many images have gone through a network."""
        self._verified: set[Path] = set()

    def rows(
        self, extractor: Extractor, images: Sequence[ImageSource], digests: Sequence[str]
    ) -> ShardRows:
        """The extractor's results for the images, computing those that are not stored yet."""
        wanted = dict(zip(digests, images, strict=True))
        folder = self.cache.entry("features", extractor.key)
        index = self._index(folder, wanted)
        if len(index) < len(wanted):
            with self.cache.writing("features", extractor.key):
                index = self._index(folder, wanted)  # Another run may have just added them.
                if missing := {key: image for key, image in wanted.items() if key not in index}:
                    self.cache.prune(self.cache.limit)
                    self._verified.update(_compute(extractor, missing, folder))
                    self.embedded += len(missing) * (extractor.network is not None)
                    index = self._index(folder, wanted)
        if len(index) < len(wanted):
            raise AcemError(f"Features written to {folder} cannot be read back. Check its disk.")
        files = {file: number for number, file in enumerate({f for f, _ in index.values()})}
        places = [(files[index[key][0]], index[key][1]) for key in digests]
        return ShardRows(list(files), np.array(places))

    def _index(self, folder: Path, wanted: dict[str, ImageSource]) -> dict[str, tuple[Path, int]]:
        index: dict[str, tuple[Path, int]] = {}
        for path in find_blobs(folder, "shard"):
            try:
                held = {key: (path, row) for row, key in enumerate(read_facts(path))}
            except (SafetensorError, FileNotFoundError, ValueError, KeyError, TypeError):
                path.unlink(missing_ok=True)
                continue
            useful = {key: place for key, place in held.items() if key in wanted}
            if useful and (path in self._verified or keep_if_whole(path)):
                self._verified.add(path)
                index |= useful
        return index


def write_shard(folder: Path, batches: Iterable[Arrays], digests: Sequence[str]) -> Path:
    return write_blob(folder, "shard", join(list(batches)), list(digests))


def shard_size(extractor: Extractor) -> int:
    """Whole batches, so that a resumed run forms the same ones and gets the very same numbers."""
    batch = extractor.batch_size(extractor.prepare.size)
    return batch * min(32, -(-512 // batch))


def write_shards(
    extractor: Extractor,
    images: Sequence[ImageSource],
    digests: Sequence[str],
    folder: Path,
    size: int,
    advance: Callable[[int], None] = lambda count: None,
) -> list[Path]:
    """Of `size` images each, on this machine."""

    def shards() -> Generator[tuple[Path, list[Arrays], Sequence[str]]]:
        pending: list[Arrays] = []
        written = done = 0
        for arrays in extract(extractor, images, digests):
            pending.append(arrays)
            count = len(next(iter(arrays.values())))
            done += count
            advance(count)
            if done - written >= size or done == len(images):
                yield folder, pending, digests[written:done]
                pending, written = [], done

    with ThreadPoolExecutor(WRITERS) as pool, closing(shards()) as jobs:
        return list(ordered(pool, write_shard, jobs, WRITERS))


def _compute(extractor: Extractor, missing: dict[str, ImageSource], folder: Path) -> list[Path]:
    """Returns the shards that this process wrote."""
    job = extractor, list(missing.values()), list(missing), folder, shard_size(extractor)
    with progress("Embedding images" if extractor.network else "Decoding", len(missing)) as advance:
        if extractor.runtime.executor != "ray":
            return write_shards(*job, advance)
        from acem_core.features.cluster import write_shards_on_ray

        write_shards_on_ray(*job, advance)
        return []

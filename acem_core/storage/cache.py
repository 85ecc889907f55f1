"""The disk cache: a folder an entry, leased while a run uses it, evicted oldest first."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from uuid import uuid4

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from acem_core.errors import AcemError
from acem_core.progress import note
from acem_core.storage.blobs import Arrays, read_blob, write_blob

DEFAULT_LIMIT_GB = 20.0


def cache_root() -> Path:
    return Path(os.environ.get("ACEM_CACHE_DIR") or user_cache_path("acem")).expanduser().resolve()


def size_limit() -> int:
    stated = os.environ.get("ACEM_CACHE_LIMIT_GB") or DEFAULT_LIMIT_GB
    try:
        return int(float(stated) * 1e9)
    except (ValueError, OverflowError):
        raise AcemError(f"ACEM_CACHE_LIMIT_GB is '{stated}'; give a number, such as 20.") from None


@dataclass(frozen=True)
class CacheEntry:
    folder: Path
    size: int
    last_used: float
    in_use: bool


class Cache:
    """Use it in a `with` block: its entries stay safe from eviction until the block ends."""

    def __init__(self) -> None:
        self.root = cache_root()
        self.limit = size_limit()
        self._entries = self.root / "acem-entries"
        try:
            self._entries.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise AcemError(
                f"Cannot use {self.root} as the cache: {error.strerror}. Set ACEM_CACHE_DIR."
            ) from None
        self._lock = FileLock(self._entries / "index.lock")
        self._lease_name = f"{uuid4().hex}.lease"
        self._leases = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.prune(self.limit)
        finally:
            self._leases.close()

    def entry(self, kind: str, key: str) -> Path:
        folder = self._entries / f"{kind}-{key}"
        lease = folder / self._lease_name
        with self._lock:
            if not lease.exists():
                folder.mkdir(exist_ok=True)
                # The system releases a killed process's lock, so a lease cannot outlive its run.
                self._leases.callback(lease.unlink, missing_ok=True)
                self._leases.enter_context(FileLock(lease, thread_local=False))
        return folder

    @contextmanager
    def writing(self, kind: str, key: str) -> Iterator[Path]:
        """An entry that one run at a time fills, so that the others can reuse its work."""
        folder = self.entry(kind, key)
        lock = FileLock(folder / "writing.lock")
        try:
            lock.acquire(timeout=1)
        except Timeout:
            note(f"Waiting for another run that is computing the same {kind}.")
            lock.acquire()
        try:
            for partial in folder.glob(".*.partial"):
                shutil.rmtree(partial, ignore_errors=True)
            yield folder
        finally:
            lock.release()

    def fetch(
        self, kind: str, key: str, compute: Callable[[Path], tuple[Arrays, Any]]
    ) -> tuple[Arrays, Any]:
        """A stored result, computed first if need be. `compute` may use the entry's folder."""
        with self.writing(kind, key) as folder:
            while (stored := read_blob(folder, "result")) is None:
                write_blob(folder, "result", *compute(folder))
            return stored

    def entries(self) -> list[CacheEntry]:
        """Least recently used first."""
        with self._lock:
            found = [_describe(folder) for folder in self._entries.iterdir() if folder.is_dir()]
        return sorted(found, key=lambda entry: entry.last_used)

    def prune(self, limit: int) -> list[CacheEntry]:
        """Evict idle entries until the cache holds at most `limit` bytes; returns them."""
        evicted = []
        with self._lock:
            entries = self.entries()
            total = sum(entry.size for entry in entries)
            for entry in entries:
                if (total > limit or limit == 0) and not entry.in_use:
                    shutil.rmtree(entry.folder)
                    total -= entry.size
                    evicted.append(entry)
        return evicted


def _describe(folder: Path) -> CacheEntry:
    last_used, size, in_use = folder.stat().st_mtime, 0, False
    for file in folder.rglob("*"):
        try:
            size += file.stat().st_size
            if file.suffix == ".lease":
                with FileLock(file, timeout=0):
                    pass
                file.unlink()
        except Timeout:
            in_use = True
        except FileNotFoundError:  # Its run has just renamed or removed it.
            continue
    return CacheEntry(folder, size, last_used, in_use)

"""Writes that either finish or leave nothing behind."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

from filelock import FileLock

from acem_core.errors import AcemError


def write_bytes(path: Path, content: bytes) -> None:
    partial = path.with_name(f".{path.name}.{uuid4().hex[:8]}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise AcemError(f"Cannot write {path}: {error.strerror}.") from error
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, content: Any) -> None:
    write_bytes(path, json.dumps(content, indent=1, allow_nan=False).encode())


def require_free(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise AcemError(f"{folder} already exists, and is never overwritten. Name another folder.")
    above = next(parent for parent in folder.resolve().parents if parent.exists())
    if not above.is_dir() or not os.access(above, os.W_OK):
        raise AcemError(f"Cannot write {folder}: {above} is not a writable folder.")


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """Yield a hidden folder that takes the name `folder` once the block has filled it."""
    require_free(folder)
    folder = folder.resolve()
    partial, lock = (folder.with_name(f".{folder.name}.{end}") for end in ("partial", "lock"))
    try:
        with FileLock(lock):
            try:
                require_free(folder)
                shutil.rmtree(partial, ignore_errors=True)  # Left by a process that was killed.
                partial.mkdir()
                yield partial
                require_free(folder)
                if folder.exists():
                    folder.rmdir()
                partial.rename(folder)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
        with suppress(OSError):  # Another writer may hold it; it will find the folder taken.
            lock.unlink()
    except OSError as error:
        raise AcemError(f"Cannot write {folder}: {error.strerror or error}.") from error

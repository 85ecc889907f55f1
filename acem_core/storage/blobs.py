"""Cache files: arrays and JSON in one safetensors file, whose name ends in its checksum."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save_file

from acem_core.errors import AcemError

Arrays: TypeAlias = dict[str, NDArray[Any]]


def write_blob(folder: Path, name: str, arrays: Mapping[str, NDArray[Any]], facts: Any) -> Path:
    """It does not wait for the disk: after a power cut, the checksum would show the damage."""
    contiguous = {key: np.require(array, requirements="C") for key, array in arrays.items()}
    try:
        with TemporaryDirectory(".partial", ".", folder) as scratch:
            partial = Path(scratch, name)
            # Unlike `save`, this copies nothing and lets other threads run.
            save_file(contiguous, partial, {"facts": json.dumps(facts)})
            partial.chmod(folder.stat().st_mode & 0o666)  # safetensors ignores the umask.
            return partial.replace(folder / f"{name}.{_checksum(partial)}.safetensors")
    except (OSError, SafetensorError) as error:
        raise AcemError(f"Cannot write to {folder}: {error}.") from error


def find_blobs(folder: Path, name: str) -> list[Path]:
    return sorted(folder.glob(f"{name}.*.safetensors"))


def keep_if_whole(path: Path) -> bool:
    """Check a file against its checksum, and remove it if it is damaged."""
    try:
        whole = _checksum(path) == path.suffixes[-2][1:]
    except FileNotFoundError:
        return False
    if not whole:
        path.unlink(missing_ok=True)
    return whole


def read_facts(path: Path) -> Any:
    with safe_open(path, "np") as file:
        return json.loads(file.metadata()["facts"])


def read_blob(folder: Path, name: str) -> tuple[Arrays, Any] | None:
    for path in find_blobs(folder, name):
        if keep_if_whole(path):
            return load_file(path), read_facts(path)
    return None


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:24]

"""Cache files: arrays and JSON in one safetensors file, whose name ends in its checksum."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import load_file, save

from acem_core.storage.atomic import write_bytes

Arrays: TypeAlias = dict[str, NDArray[Any]]


def write_blob(folder: Path, name: str, arrays: Mapping[str, NDArray[Any]], facts: Any) -> Path:
    contiguous = {key: np.require(array, requirements="C") for key, array in arrays.items()}
    content = save(contiguous, {"facts": json.dumps(facts)})
    path = folder / f"{name}.{hashlib.sha256(content).hexdigest()[:24]}.safetensors"
    write_bytes(path, content, sync=False)  # The checksum would show the damage.
    return path


def find_blobs(folder: Path, name: str) -> list[Path]:
    return sorted(folder.glob(f"{name}.*.safetensors"))


def keep_if_whole(path: Path) -> bool:
    """Check a file against its checksum, and remove it if it is damaged."""
    try:
        with path.open("rb") as file:
            whole = hashlib.file_digest(file, "sha256").hexdigest()[:24] == path.suffixes[-2][1:]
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

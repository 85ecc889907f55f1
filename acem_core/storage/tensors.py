"""Several `state_dict`s in one flat file."""

from collections.abc import Mapping

import torch
from torch import Tensor

from acem_core.storage.blobs import Arrays


def to_arrays(state: Mapping[str, Tensor], prefix: str) -> Arrays:
    return {f"{prefix}/{k}": v.detach().cpu().contiguous().numpy() for k, v in state.items()}


def section(arrays: Arrays, prefix: str) -> dict[str, Tensor]:
    return {
        name.removeprefix(f"{prefix}/"): torch.from_numpy(array)
        for name, array in arrays.items()
        if name.startswith(f"{prefix}/")
    }

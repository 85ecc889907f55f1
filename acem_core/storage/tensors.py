"""Several `state_dict`s in one flat file."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from acem_core.errors import PLUGIN_CHANGED, AcemError
from acem_core.storage.blobs import Arrays


def to_arrays(state: Mapping[str, Tensor], prefix: str) -> Arrays:
    return {f"{prefix}/{k}": v.detach().cpu().contiguous().numpy() for k, v in state.items()}


def section(arrays: Arrays, prefix: str) -> dict[str, Tensor]:
    return {
        name.removeprefix(f"{prefix}/"): torch.from_numpy(array)
        for name, array in arrays.items()
        if name.startswith(f"{prefix}/")
    }


def load_state(module: nn.Module, state: Mapping[str, Tensor], component: str) -> None:
    try:
        module.load_state_dict(state)
    except RuntimeError as error:
        raise AcemError(
            f"The saved tensors do not fit '{component}'. {error!s:.500}\n{PLUGIN_CHANGED}"
        ) from None

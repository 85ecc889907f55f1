"""When the quicker forms of layers apply."""

import torch
from torch import Tensor


def cpu_inference(maps: Tensor) -> bool:
    return maps.is_cpu and maps.ndim == 4 and not torch.is_grad_enabled()


def bfloat16_without_amx(values: Tensor) -> bool:
    """Whether a CPU's vector units multiply these. AMX's matrix units have other costs."""
    half = values.is_cpu and values.dtype == torch.bfloat16
    return half and not torch.cpu._is_amx_tile_supported()

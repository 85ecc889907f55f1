"""Where, and in what precision, networks run."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import torch
from joblib import cpu_count

from acem_core.errors import AcemError
from acem_core.features.allocator import keep_freed_memory
from acem_core.recipe.sections import ComputeSettings

T = TypeVar("T")

_gpu_thread = ThreadPoolExecutor(1, "acem-gpu")


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    dtype: torch.dtype
    workers: int
    executor: str

    @classmethod
    def choose(cls, settings: ComputeSettings) -> Self:
        keep_freed_memory()
        name = settings.device
        if name == "auto":
            name = "cuda" if torch.cuda.is_available() else "cpu"
        device = torch.device(name)
        if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
            raise AcemError(f"compute.device: PyTorch finds no GPU '{name}'. Use `auto` or `cpu`.")
        precision = settings.precision
        if precision == "auto":
            precision = "bfloat16" if _has_bfloat16(device) else "float32"
        executor = settings.executor
        if executor == "auto":
            executor = "processes" if device.type == "cuda" else "threads"
        return cls(device, getattr(torch, precision), settings.workers or cpu_count(), executor)

    def infer(self, function: Callable[..., T], *arguments: Any) -> T:
        """Call a function that runs a network. Threads take turns on a GPU, so that it holds one
        batch at a time. One thread does it for them all, since cuDNN plans anew for each."""
        function = torch.inference_mode()(function)
        if self.device.type != "cuda":
            return function(*arguments)
        if self.dtype == torch.float32:  # cuDNN would otherwise round its inputs to ten bits.
            function = torch.backends.cudnn.flags(enabled=True, allow_tf32=False)(function)
        return _gpu_thread.submit(function, *arguments).result()

    def autocast(self) -> torch.autocast:
        """Mixed precision for training."""
        return torch.autocast(self.device.type, torch.bfloat16, self.dtype == torch.bfloat16)


def _has_bfloat16(device: torch.device) -> bool:
    """In hardware: where it is emulated, it is several times slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())

"""Attention as plain matrix products, for bfloat16 on a CPU without AMX.

There torch's fused kernel is no faster than in float32, and takes half of a transformer's time.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from torch.overrides import TorchFunctionMode

from acem_plugins.networks.processor import bfloat16_without_amx

MOST_SCORES = 2_000_000
"""Held at a time, so that they stay in the processor's cache however large the image."""


def quick_attention(images: Tensor) -> AbstractContextManager[Any]:
    """For this thread's forward pass over `images`."""
    return PlainAttention() if bfloat16_without_amx(images) else nullcontext()


class PlainAttention(TorchFunctionMode):
    """Takes over the calls that have no mask or other option."""

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        options = kwargs or {}
        plain = func is scaled_dot_product_attention and len(args) == 3 and args[0].ndim == 4
        if plain and not any(isinstance(each, Tensor) or each for each in options.values()):
            return _attend(*args)
        return func(*args, **options)


def _attend(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """Each is (B, heads, tokens, width)."""
    count, heads, tokens, width = queries.shape
    rows = max(1, MOST_SCORES // (heads * keys.shape[2]))
    images = max(1, rows // tokens)
    # With the tokens before the heads in memory, as the next layer wants them.
    out = values.new_empty(count, tokens, heads, values.shape[3]).transpose(1, 2)
    for first in range(0, count, images):
        some = slice(first, first + images)
        for start in range(0, tokens, rows):
            block = some, slice(None), slice(start, start + rows)
            scores = (queries[block] * width**-0.5) @ keys[some].mT
            out[block] = scores.softmax(-1) @ values[some]
    return out

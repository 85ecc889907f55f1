"""A CEM's wide layers.

For B images and K concepts, pairs of embeddings are (K, 2m, B): every step runs fastest with the
images along the last axis.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function
from torch.nn.functional import leaky_relu_

from acem_core.api import Detection

SLOPE = 0.01


def embed(
    images: Tensor, weight: Tensor, bias: Tensor, scorer: Tensor, offset: Tensor
) -> tuple[Tensor, Tensor]:
    """(B, K) logits and the pairs, from (B, E) images."""
    pairs = leaky_relu_(torch.addmm(bias[:, None], weight, images.T), SLOPE)
    pairs = pairs.unflatten(0, (-1, scorer.shape[1]))
    logits = offset.baddbmm(scorer.expand(len(pairs), -1, -1), pairs)
    return logits[:, 0].T.contiguous().float(), pairs


def mix(pairs: Tensor, values: Tensor) -> Tensor:
    """(K, m, B) each pair's first embedding where its (K, 1, B) value is 1, else its second."""
    present, absent = pairs.chunk(2, dim=1)
    return torch.lerp(absent, present, values)


def weigh(mixed: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """(B, outputs) of a linear layer."""
    return torch.add(bias, (weight @ mixed.flatten(0, 1)).T)


def as_rows(values: Tensor, like: Tensor) -> Tensor:
    """(K, 1, B) from (B, K)."""
    return values.T.contiguous().to(like)[:, None]


class TrainingPass(Function):
    """`embed`, `mix` and `weigh` in turn, giving the logits and the outputs. The gradients are
    written out, since autograd would make a dozen passes over the pairs, each into new memory.

    `forced` is 0, 1 or NaN. The first `swapped` images keep their values, but mix the pairs of the
    image half a batch away: a validation batch may list each class's images together.
    """

    @staticmethod
    def forward(
        ctx: Any, images: Tensor, forced: Tensor | None, swapped: int, *parameters: Tensor
    ) -> tuple[Tensor, Tensor]:
        weight, bias, scorer, offset, last_weight, last_bias = parameters
        logits, pairs = embed(images, weight, bias, scorer, offset)
        values, given = Detection(logits).values(forced), pairs
        if swapped:
            given = pairs.roll(len(images) // 2, 2)
            given[..., swapped:] = pairs[..., swapped:]
        rows, last_weight = as_rows(values, pairs), last_weight.to(pairs)
        mixed = mix(given, rows)
        ctx.swapped = swapped
        ctx.save_for_backward(
            images, weight, scorer, pairs, values, given, rows, mixed, last_weight
        )
        return logits, weigh(mixed, last_weight, last_bias)

    @staticmethod
    def backward(ctx: Any, by_logits: Tensor, by_outputs: Tensor) -> tuple[Tensor | None, ...]:
        images, weight, scorer, pairs, values, given, rows, mixed, last_weight = ctx.saved_tensors
        by_last_bias, by_outputs = by_outputs.sum(0), by_outputs.T.to(pairs)
        by_last = by_outputs @ mixed.flatten(0, 1).T, by_last_bias
        by_pairs, by_values = _unmix((last_weight.T @ by_outputs).view_as(mixed), given, rows)
        if ctx.swapped:
            moved = by_pairs.clone()
            moved[..., ctx.swapped :] = by_pairs[..., : ctx.swapped] = 0
            by_pairs += moved.roll(-(len(images) // 2), 2)

        # The sigmoid's slope is 0 at the 0 or 1 of a forced concept, so that passes nothing on.
        by_logits = by_logits + torch.ops.aten.sigmoid_backward(by_values, values)
        by_offset, by_logits = by_logits.sum()[None], as_rows(by_logits, pairs)
        by_scorer = by_logits.bmm(pairs.mT).sum(0, dtype=scorer.dtype)
        by_pairs.addcmul_(scorer.T.to(pairs), by_logits)
        torch.ops.aten.leaky_relu_backward(by_pairs, pairs, SLOPE, True, grad_input=by_pairs)
        by_pairs = by_pairs.flatten(0, 1)
        by_images = by_pairs.T @ weight.to(pairs) if ctx.needs_input_grad[0] else None
        by_first = by_pairs @ images.to(pairs), by_pairs.sum(1), by_scorer, by_offset
        return by_images, None, None, *by_first, *by_last


def _unmix(by_mixed: Tensor, pairs: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
    """The gradients of `mix`: by the pairs, and (B, K) by the values."""
    by_pairs = torch.empty_like(pairs)
    (present, absent), (by_present, by_absent) = pairs.chunk(2, 1), by_pairs.chunk(2, 1)
    by_values = torch.sub(present, absent, out=by_present).mul_(by_mixed).sum(1)
    torch.mul(by_mixed, values, out=by_present)
    torch.sub(by_mixed, by_present, out=by_absent)
    return by_pairs, by_values.T.contiguous().float()

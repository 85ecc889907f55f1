"""A CEM's wide layers.

Gradients are written out, since autograd would make a dozen passes over the embeddings, each into
new memory. For B images and K concepts, embeddings are (B, K, width) outside, but the images lie
along the last axis in memory, where every step runs fastest.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd import Function
from torch.nn.functional import leaky_relu_

SLOPE = 0.01


class Embed(Function):
    """(B, K) logits and (B, K, 2m) pairs of embeddings, from (B, E) images."""

    @staticmethod
    def forward(
        ctx: Any, images: Tensor, weight: Tensor, bias: Tensor, scorer: Tensor, offset: Tensor
    ) -> tuple[Tensor, Tensor]:
        pairs = leaky_relu_(torch.addmm(bias[:, None], weight, images.T), SLOPE)
        pairs = pairs.unflatten(0, (-1, scorer.shape[1]))
        logits = offset.baddbmm(scorer.expand(len(pairs), -1, -1), pairs)
        ctx.save_for_backward(images, weight, scorer, pairs)
        return logits[:, 0].T.contiguous().float(), pairs.permute(2, 0, 1)

    @staticmethod
    def backward(ctx: Any, by_logits: Tensor, by_pairs: Tensor) -> tuple[Tensor | None, ...]:
        images, weight, scorer, pairs = ctx.saved_tensors
        by_offset, by_logits = by_logits.sum()[None], _as_rows(by_logits, pairs)
        by_scorer = by_logits.bmm(pairs.mT).sum(0, dtype=scorer.dtype)
        total = by_pairs.permute(1, 2, 0).addcmul(scorer.T.to(pairs), by_logits)
        torch.ops.aten.leaky_relu_backward(total, pairs, SLOPE, True, grad_input=total)
        total = total.flatten(0, 1)
        by_images = total.T @ weight.to(total) if ctx.needs_input_grad[0] else None
        return by_images, total @ images.to(total), total.sum(1), by_scorer, by_offset


class Mix(Function):
    """(B, K, m) each pair's first embedding where its (B, K) value is 1, and its second where 0."""

    @staticmethod
    def forward(ctx: Any, pairs: Tensor, values: Tensor) -> Tensor:
        pairs, values = pairs.permute(1, 2, 0), _as_rows(values, pairs)
        ctx.save_for_backward(pairs, values)
        present, absent = pairs.chunk(2, dim=1)
        return torch.lerp(absent, present, values).permute(2, 0, 1)

    @staticmethod
    def backward(ctx: Any, by_mixed: Tensor) -> tuple[Tensor, Tensor]:
        pairs, values = ctx.saved_tensors
        by_mixed, by_pairs = by_mixed.permute(1, 2, 0), torch.empty_like(pairs)
        (present, absent), (by_present, by_absent) = pairs.chunk(2, 1), by_pairs.chunk(2, 1)
        by_values = torch.sub(present, absent, out=by_present).mul_(by_mixed).sum(1)
        torch.mul(by_mixed, values, out=by_present)
        torch.sub(by_mixed, by_present, out=by_absent)
        return by_pairs.permute(2, 0, 1), by_values.T.contiguous()


def narrow_down(layer: nn.Module, inputs: Tensor) -> Tensor:
    """A linear layer on (B, wide) inputs. Cores share a product with few outputs badly, so this
    sums the products of slices of the inputs."""
    weight, bias = layer.parameters()
    slices = (math.gcd(inputs.shape[1], 8), -1)
    products = weight.unflatten(1, slices).transpose(0, 1).bmm(inputs.T.unflatten(0, slices))
    return torch.add(products.sum(0).T, bias)


def _as_rows(values: Tensor, like: Tensor) -> Tensor:
    """(K, 1, B) from (B, K)."""
    return values.T.contiguous().to(like)[:, None]

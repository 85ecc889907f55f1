import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention

from acem_plugins.networks.attention import PlainAttention


def inputs(count, tokens, others):
    torch.manual_seed(0)
    sizes = (tokens, 16), (others, 16), (others, 8)
    return [torch.randn(count, 3, *size) for size in sizes]


@pytest.mark.parametrize("shape", [(2, 5, 7), (5, 500, 500), (2, 1500, 1000)])
def test_plain_attention_gives_what_the_fused_kernel_does(shape):
    tensors = inputs(*shape)
    with PlainAttention(), torch.profiler.profile() as profile:
        ours = scaled_dot_product_attention(*tensors, attn_mask=None, dropout_p=0.0)
    assert "aten::scaled_dot_product_attention" not in {each.name for each in profile.events()}
    torch.testing.assert_close(ours, scaled_dot_product_attention(*tensors))


@pytest.mark.parametrize("option", [{"is_causal": True}, {"scale": 2}, {"attn_mask": torch.eye(5)}])
def test_attention_with_an_option_is_left_to_torch(option):
    tensors = inputs(2, 5, 5)
    with PlainAttention():
        ours = scaled_dot_product_attention(*tensors, **option)
    assert torch.equal(ours, scaled_dot_product_attention(*tensors, **option))

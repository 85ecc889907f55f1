import copy

import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st
from torch import nn

from acem_plugins.networks.pooling import SeparableMaxPool
from acem_plugins.networks.tapped import swap_layers
from acem_plugins.networks.winograd import WinogradConv, _transforms

SIDES = st.tuples(st.integers(1, 40), st.integers(1, 40))


def swapped(layer):
    layer = copy.deepcopy(layer)
    swap_layers(layer)
    return layer


@given(SIDES, st.booleans(), st.sampled_from([torch.channels_last, torch.contiguous_format]))
def test_winograd_gives_the_plain_convolution(sides, bias, layout):
    torch.manual_seed(0)
    plain = nn.Conv2d(32, 40, 3, padding=1, bias=bias)
    maps, quick = torch.randn(33, 32, *sides).contiguous(memory_format=layout), swapped(plain)
    with torch.no_grad():
        torch.testing.assert_close(quick(maps), plain(maps), rtol=0, atol=1e-4)
    assert quick.kernels or min(sides) < 17


@pytest.mark.parametrize("sides", [(28, 28), (29, 35)])
def test_winograd_in_bfloat16_stays_close_and_ignores_the_batch(without_amx, sides):
    torch.manual_seed(0)
    plain, maps = nn.Conv2d(64, 192, 3, padding=1), torch.randn(6, 64, *sides).relu()
    quick = swapped(plain).bfloat16()
    with torch.no_grad():
        expected, actual, alone = plain(maps), quick(maps.bfloat16()), quick(maps[5:].bfloat16())
    assert list(quick.kernels) == [4]
    assert (actual - expected).norm() < 0.03 * expected.norm()
    assert (actual - expected).mean((2, 3)).norm() < 0.005 * expected.mean((2, 3)).norm()
    assert (alone - actual[5:]).norm() < 0.001 * alone.norm()


def test_winograd_in_bfloat16_has_exact_transforms():
    of_inputs, _, of_outputs = _transforms(4)
    for each in (of_inputs, of_outputs):
        assert torch.equal(each.both_ways.float(), torch.kron(each.matrix, each.matrix))


@pytest.mark.parametrize(("count", "side", "tiles"), [(4, 28, [7]), (16, 8, [4]), (1, 4, [])])
def test_the_tile_suits_the_map(count, side, tiles):
    quick = swapped(nn.Conv2d(32, 32, 3, padding=1))
    with torch.no_grad():
        quick(torch.zeros(count, 32, side, side))
    assert list(quick.kernels) == tiles


@given(SIDES, st.integers(1, 5), st.integers(1, 3), st.integers(0, 2), st.booleans())
def test_separable_maxima_are_those_of_the_plain_pool(sides, size, stride, padding, ceil):
    assume(2 * padding <= size <= min(sides) + 2 * padding)
    torch.manual_seed(0)
    plain, maps = nn.MaxPool2d(size, stride, padding, ceil_mode=ceil), torch.randn(2, 3, *sides)
    before, quick = maps.clone(), swapped(plain)
    assert isinstance(quick, SeparableMaxPool) == (size > 1)
    with torch.no_grad():
        assert torch.equal(quick(maps), plain(before))
    assert torch.equal(maps, before)


@pytest.mark.parametrize(
    "form",
    [{"stride": 2}, {"dilation": 2}, {"groups": 2}, {"padding": 0}, {"padding_mode": "reflect"}],
)
def test_other_convolutions_stay_as_they_are(form):
    assert not isinstance(swapped(nn.Conv2d(32, 32, 3, **{"padding": 1} | form)), WinogradConv)


def test_gradients_still_flow():
    plain = nn.Sequential(nn.Conv2d(32, 32, 3, padding=1), nn.MaxPool2d(2))
    maps = torch.randn(2, 32, 16, 16, requires_grad=True)
    gradients = [torch.autograd.grad(each(maps).sum(), maps) for each in (plain, swapped(plain))]
    torch.testing.assert_close(*gradients)

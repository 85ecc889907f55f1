"""Folding batch norm into the convolution before it, which saves a pass over each map."""

from collections import Counter
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from acem_core.api import Network, Size


@torch.no_grad()
def fold_batch_norm(network: Network, size: Size) -> None:
    """In place, on a network in eval mode. It is left as it was unless its output stays the same,
    which it would not if something besides the batch norm read a convolution's output."""
    if not any(isinstance(module, nn.BatchNorm2d) for module in network.modules()):
        return
    probe = torch.rand(1, 3, *size, generator=torch.Generator().manual_seed(0))
    pairs, expected = _trace(network, probe)
    undo: list[tuple[nn.Module, str, Any]] = []

    def swap(owner: nn.Module, attribute: str, value: Any) -> None:
        undo.append((owner, attribute, getattr(owner, attribute)))
        setattr(owner, attribute, value)

    for conv, name in pairs:
        norm: Any = network.get_submodule(name)
        statistics = (norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias)
        weight, bias = fuse_conv_bn_weights(conv.weight, conv.bias, *statistics)
        swap(conv, "weight", weight)
        swap(conv, "bias", bias)
        parent, _, child = name.rpartition(".")
        # timm's batch norm holds the activation that follows it.
        swap(network.get_submodule(parent), child, getattr(norm, "act", nn.Identity()))
    if (network(probe).map - expected).norm() > 1e-3 * expected.norm():
        for owner, attribute, value in reversed(undo):
            setattr(owner, attribute, value)


def _trace(network: Network, probe: Tensor) -> tuple[list[tuple[nn.Conv2d, str]], Tensor]:
    """Each convolution with the batch norm that takes its output, and the network's own output."""
    outputs: dict[int, tuple[nn.Conv2d, Tensor]] = {}
    pairs: list[tuple[nn.Conv2d, str]] = []

    def made(conv: Any, inputs: Any, output: Tensor) -> None:
        outputs[id(output)] = conv, output

    def taken(norm: Any, inputs: tuple[Tensor]) -> None:
        if id(inputs[0]) in outputs:
            pairs.append((outputs[id(inputs[0])][0], names[norm]))

    plain = {name: m for name, m in network.named_modules() if not m._forward_hooks}
    names = {m: name for name, m in plain.items() if isinstance(m, nn.BatchNorm2d)}
    hooks = [norm.register_forward_pre_hook(taken) for norm in names if norm.track_running_stats]
    hooks += [m.register_forward_hook(made) for m in plain.values() if isinstance(m, nn.Conv2d)]
    expected = network(probe).map
    for hook in hooks:
        hook.remove()
    uses = Counter(part for pair in pairs for part in pair)
    return [(conv, name) for conv, name in pairs if uses[conv] == uses[name] == 1], expected

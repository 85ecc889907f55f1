"""A fitted head with the networks that feed it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from torch import Tensor

from acem_core.components.kinds import Head
from acem_core.features.backbones import Backbones
from acem_core.heads.blackbox import BlackBox
from acem_core.heads.bottleneck import Bottleneck, Shape
from acem_core.storage.tensors import load_state


@dataclass(frozen=True)
class Classifier:
    head: Head
    module: Bottleneck
    """On the CPU, in eval mode: beside a backbone, a head costs next to nothing."""
    backbones: Backbones

    @classmethod
    def restore(
        cls, head: Head, shape: Shape, state: Mapping[str, Tensor], backbones: Backbones
    ) -> Self:
        module = head.build(shape)
        load_state(module, state, head.name)
        return cls(head, module.eval().requires_grad_(False), backbones)

    def as_blackbox(self) -> BlackBox:
        """A copy of its own, which the caller may move to another device or hook into."""
        head = self.restore(self.head, self.module.shape, self.module.state_dict(), self.backbones)
        return BlackBox(self.backbones.new_encoder(), head.module).requires_grad_(False)

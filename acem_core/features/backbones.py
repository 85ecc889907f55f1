"""A recipe's encoder and space: each network built once, and shared where it can be."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from acem_core.arrays import Size
from acem_core.components.kinds import Backbone, Encoder, Segmenter, Space
from acem_core.errors import AcemError
from acem_core.features.extractor import Extractor
from acem_core.features.network import Network, NetworkContext
from acem_core.features.preparation import Preparer
from acem_core.features.runtime import Runtime
from acem_core.storage.keys import code_digest, digest
from acem_core.storage.tensors import load_state

if TYPE_CHECKING:
    from acem_core.heads.blackbox import BlackBox


@dataclass
class _BuiltSpace:
    """Filled in when first needed, and shared by all copies of a `Backbones`."""

    extractor: Extractor | None = None
    needs_blackbox: bool = False


@dataclass
class Backbones:
    size: Size
    encoder: Encoder | None
    segmenter: Segmenter | None
    space: Space | None
    runtime: Runtime
    blackbox: Callable[[], BlackBox]
    states: Mapping[str, Mapping[str, Tensor]] = field(default_factory=dict)
    """Saved or trained weights, for "encoder" and "space"."""
    verify: Callable[[str, Network, Size], None] = lambda role, network, size: None
    """Called on each network as it is built."""
    _built: _BuiltSpace = field(default_factory=_BuiltSpace)

    @cached_property
    def shared(self) -> bool:
        """Whether one forward pass feeds both the encoder and the space."""
        encoder, space = self.encoder, self.space
        if encoder is None or space is None or not encoder.frozen or space.readout != "pooled":
            return False
        return _identity(encoder) == _identity(space)

    @property
    def patch_size(self) -> Size | None:
        if self.space is None or self.space.readout != "crop":
            return None
        return (self.space.patch_size,) * 2 if self.space.patch_size else self.size

    def with_encoder_state(self, state: Mapping[str, Tensor]) -> Backbones:
        """With a trained encoder, and the same space."""
        return replace(self, states={**self.states, "encoder": state})

    def new_encoder(self) -> Network:
        assert self.encoder is not None
        return self._build("encoder", self.encoder, self.size, _no_blackbox)

    @cached_property
    def image(self) -> Extractor:
        """Yields the encoder's vectors."""
        assert self.encoder is not None
        if self.shared:
            return self.segments
        network = self.new_encoder()
        return Extractor(Preparer(self.size), self.runtime, network, _identity(self.encoder))

    @property
    def segments(self) -> Extractor:
        """Yields segment features."""
        built = self._built
        if built.extractor is None:
            assert self.space is not None

            def lend() -> BlackBox:
                built.needs_blackbox = True
                return self.blackbox()

            network = self._build("space", self.space, self.patch_size or self.size, lend)
            prepare, identity = Preparer(self.size, self.segmenter), _identity(self.space)
            built.extractor = Extractor(prepare, self.runtime, network, identity, self.patch_size)
        return built.extractor

    @property
    def space_needs_blackbox(self) -> bool:
        return self.segments is not None and self._built.needs_blackbox

    @cached_property
    def pixels(self) -> Extractor:
        """Yields decoded images, for an encoder that is being trained."""
        return Extractor(Preparer(self.size), self.runtime)

    def _build(
        self, role: str, backbone: Backbone, size: Size, blackbox: Callable[[], BlackBox]
    ) -> Network:
        state = self.states.get(role)
        network = backbone.build(NetworkContext(size, blackbox, state))
        if state is not None:
            load_state(network, state, backbone.name)
        self.verify(role, network, size)
        return network.eval()


def _no_blackbox() -> BlackBox:
    raise AcemError("An encoder cannot be built from the black box, which is built from it.")


def vector_length(network: Network, size: Size) -> int:
    device = next(network.parameters(), torch.empty(0)).device
    try:
        with torch.no_grad():
            return int(network.eval()(torch.zeros(1, 3, *size, device=device)).vector.shape[1])
    except RuntimeError as error:
        raise AcemError(
            f"The network cannot take {size} images; change images.size. {error}"
        ) from None


def _identity(backbone: Backbone) -> str:
    """What decides the network: the class that builds it, and all options but its kind's."""
    builder = next(base for base in type(backbone).__mro__ if "build" in vars(base))
    options = backbone.model_dump(mode="json", exclude={*Space.model_fields, *Encoder.model_fields})
    overrides = any(
        callable(member) and not name.startswith(("_", "model_"))
        for name, member in vars(type(backbone)).items()
    )
    return digest(code_digest(type(backbone) if overrides else builder), options)

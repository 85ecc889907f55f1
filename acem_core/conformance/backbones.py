"""Checks for spaces and encoders."""

import torch
from torch import Tensor

from acem_core.components.kinds import Backbone, Encoder
from acem_core.conformance import examples
from acem_core.conformance.check import Check, require
from acem_core.features.extractor import Extractor
from acem_core.features.network import Activations, Network, NetworkContext, as_input, checksum
from acem_core.features.preparation import Preparer


def _build(backbone: Backbone, state: dict[str, Tensor] | None = None) -> Network:
    return backbone.build(NetworkContext(examples.SIZE, examples.blackbox, state)).eval()


def _run(network: Network, count: int = 3) -> Activations:
    activations: Activations = network(
        as_input(examples.squares(3, 0)[0][:count], examples.CPU.device)
    )
    return activations


def _close(first: Tensor, second: Tensor) -> bool:
    return first.shape == second.shape and bool((first - second).norm() <= 1e-3 * first.norm())


def gives_a_map_and_a_vector(backbone: Backbone) -> None:
    features, vector, _ = _run(_build(backbone))
    require(features.ndim == 4 and len(features) == 3, "The map must be (B, D, h, w).")
    require(vector.ndim == 2 and len(vector) == 3, "The vector must be (B, E).")
    require(features.isfinite().all() and vector.isfinite().all(), "Both must be finite.")


def treats_images_separately(backbone: Backbone) -> None:
    network = _build(backbone)
    alone, together = _run(network, 1).vector, _run(network).vector[:1]
    require(_close(alone, together), "An image's features must not depend on its batch.")


def restores_from_its_state(backbone: Backbone) -> None:
    network = _build(backbone)
    restored = _build(backbone, network.state_dict())
    restored.load_state_dict(network.state_dict())
    same = _close(_run(network).vector, _run(restored).vector)
    require(same, "Its options and `state_dict` must be all that decides its output.")


def frozen_weights_repeat(backbone: Backbone) -> None:
    if getattr(backbone, "frozen", True):
        same = checksum(_build(backbone)) == checksum(_build(backbone))
        require(same, "A frozen network must get the same weights each time it is built.")


def speeds_up_faithfully(backbone: Backbone) -> None:
    network = _build(backbone)
    before = checksum(network)
    fast = Extractor(Preparer(examples.SIZE), examples.CPU, network).fast
    require(checksum(network) == before, "`speed_up` may replace weights, not write into them.")
    require(_close(_run(network).map, _run(fast).map), "`speed_up` must not change the output.")


def can_be_trained(encoder: Encoder) -> None:
    if not encoder.frozen:
        vector = _run(_build(encoder).train()).vector
        require(vector.requires_grad, "Gradients must reach an encoder that is not frozen.")
        torch.autograd.backward(vector.sum())


BACKBONE: list[Check] = [
    gives_a_map_and_a_vector,
    treats_images_separately,
    restores_from_its_state,
    frozen_weights_repeat,
    speeds_up_faithfully,
]
ENCODER: list[Check] = [*BACKBONE, can_be_trained]

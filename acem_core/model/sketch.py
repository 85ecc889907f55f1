"""Recognising a network's weights although another machine has rounded them differently.

Loading can compute weights, as when a transformer's position embedding is resampled, and the last
bits then depend on the processor. A checksum alone would lock a saved model to its machine.
"""

import numpy as np
from torch import nn

from acem_core.arrays import Floats

TOLERANCE = 1e-5
_PATTERN = np.cos(np.arange(4099) ** 2.0)


def sketch(network: nn.Module) -> Floats:
    """(tensors, 2) each one's norm, and its product with a fixed irregular pattern."""
    rows = []
    for _, tensor in sorted(network.state_dict().items()):
        values = tensor.cpu().double().flatten().numpy()
        rows.append((np.linalg.norm(values), values @ np.resize(_PATTERN, len(values))))
    return np.array(rows, np.float32).reshape(-1, 2)


def matches(network: nn.Module, saved: Floats) -> bool:
    own = sketch(network)
    return own.shape == saved.shape and bool((abs(own - saved) <= TOLERANCE * saved[:, :1]).all())

"""Reading weights from a user's file, and saying how to supply one."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor

from acem_core.api import AcemError, NetworkContext


def own_weights(path: Path | None, context: NetworkContext) -> dict[str, Tensor] | None:
    """The wrapped model's weights from a saved ACEM model, or else from the user's file."""
    if context.state is not None:
        return {name.removeprefix("model."): tensor for name, tensor in context.state.items()}
    if path is None:
        return None
    try:
        if path.suffix.lower() == ".safetensors":
            return load_file(path)
        state = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:
        raise AcemError(
            f"{path} is not a file of plain weights ({type(error).__name__}). Pickled models are "
            "never loaded: save `model.state_dict()` with safetensors or torch.save."
        ) from None
    for key in ("state_dict", "model_state_dict", "model"):  # A training checkpoint.
        if isinstance(state, Mapping) and isinstance(state.get(key), Mapping):
            state = state[key]
    if not isinstance(state, Mapping) or not all(isinstance(v, Tensor) for v in state.values()):
        raise AcemError(f"{path} holds no `state_dict`. Save `model.state_dict()`.")
    return {name.removeprefix("module."): tensor for name, tensor in state.items()}


@contextmanager
def fitting(path: Path | None, model: str) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, KeyError) as error:
        cause = " ".join(str(error).split())[:400]
        raise AcemError(f"The weights in {path} do not fit '{model}': {cause}") from None


@contextmanager
def fetching(model: str, source: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise AcemError(
            f"Cannot fetch the weights of '{model}' ({type(error).__name__}). Download them from "
            f"{source} on another machine, then set space.weights=FILE and encoder.weights=FILE. "
            "For a saved model, run `acem export` where the weights can be fetched."
        ) from None

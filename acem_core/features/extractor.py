"""The per-image work, as one picklable function of a batch."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from acem_core.arrays import Bools, Pixels, Size
from acem_core.data.images import AnyImage, read_pixels
from acem_core.errors import AcemError
from acem_core.features import readout
from acem_core.features.network import Activations, Network, as_input, checksum
from acem_core.features.preparation import Prepared, Preparer
from acem_core.features.runtime import Runtime
from acem_core.storage.blobs import Arrays
from acem_core.storage.keys import core_digest, digest

_CODE = ("data/images.py", "features/preparation.py", "features/readout.py")


@dataclass(frozen=True)
class Extractor:
    """Maps B images to arrays. S is the most segments in an image; an area of 0 marks padding.

    Without a network: `pixels`. With one: `vector` (B, E), and `logits` if it has a classifier.
    With a segmenter too: `segments` (B, S, D), `areas` (B, S), `positions` (B, S, 2), `masks`
    (B, S, h, w / 8) as packed bits, and their `width` (B,).
    """

    prepare: Preparer
    runtime: Runtime
    network: Network | None = None
    identity: str = ""
    """Stands for the network's code and options in the cache key."""
    patch_size: Size | None = None
    """Set for the `crop` read-out."""

    @cached_property
    def key(self) -> str:
        network = self.network and (self.identity, checksum(self.network), str(self.runtime.dtype))
        code = core_digest(*_CODE, "features/extractor.py")
        return digest(self.prepare.size, self.prepare.segmenter, network, self.patch_size, code)

    @cached_property
    def fast(self) -> Network:
        assert self.network is not None
        # The copy shares the weights, which `speed_up` replaces but never writes to.
        shared: dict[int, Any] = {
            id(weights): torch.nn.Parameter(weights.detach(), requires_grad=False)
            for weights in self.network.parameters()
        }
        network = copy.deepcopy(self.network, shared).cpu().eval()
        network.speed_up(self.patch_size or self.prepare.size)
        network.to(self.runtime.device, self.runtime.dtype)
        return network.to(memory_format=torch.channels_last)

    def batch_size(self, size: Size) -> int:
        """Few enough on a CPU to stay in its caches; on a GPU, what its memory allows."""
        photos = 4 if self.runtime.dtype == torch.float32 else 8
        if self.runtime.device.type == "cuda":
            memory = torch.cuda.get_device_properties(self.runtime.device).total_memory
            photos = min(memory // 2**27, 128)
        return int(np.clip(photos * 224**2 // (size[0] * size[1]), 1, 128))

    def __call__(self, images: Sequence[AnyImage], digests: Sequence[str] = ()) -> Arrays:
        return self.embed(self.prepare(images, digests))

    def vectors(self, pixels: Sequence[Pixels]) -> Arrays:
        """Of images at the working size, without segmenting them."""
        return self.embed(Prepared(np.stack(pixels), None))

    def embed(self, batch: Prepared) -> Arrays:
        if self.network is None:
            return {"pixels": batch.pixels}
        whole = batch.pixels
        if self.patch_size:
            whole = np.stack([read_pixels(image, self.patch_size) for image in whole])
        if batch.masks is None:
            return self.runtime.infer(self._read, whole)
        masks = concatenate([image[None] for image in batch.masks])
        arrays = self.runtime.infer(self._read, whole, masks)
        if self.patch_size:
            arrays["segments"] = self._read_crops(batch.pixels, masks, arrays["vector"].shape[1])
        return arrays | {"masks": _packed(masks), "width": np.full(len(masks), masks.shape[-1])}

    def _read(self, pixels: Pixels, masks: Bools | None = None) -> Arrays:
        """All that happens on the device."""
        device = self.runtime.device
        activations: Activations = self.fast(as_input(pixels, device).to(self.runtime.dtype))
        found = {"vector": _stored(activations.vector)}
        if activations.logits is not None:
            found["logits"] = activations.logits.float()
        if masks is not None:
            weights = torch.from_numpy(masks).to(device).view(torch.uint8).float()
            found["areas"], found["positions"] = readout.geometry(weights)
            if not self.patch_size:
                found["segments"] = _stored(readout.pool(activations.map, weights))
        if any(tensor.amax().isnan() for tensor in found.values()):
            raise AcemError(
                f"The network {type(self.network).__name__} gives NaN. Check its weights, and "
                "that it does not divide by zero on a blank image."
            )
        return {name: tensor.cpu().numpy() for name, tensor in found.items()}

    def _read_crops(self, pixels: Pixels, masks: Bools, width: int) -> NDArray[np.float16]:
        assert self.patch_size is not None
        out = np.zeros((*masks.shape[:2], width), np.float16)
        places = iter(np.argwhere(masks.any((2, 3))).tolist())
        # Each batch has a fixed cost, and patches need no room for pooling.
        step = 2 * self.batch_size(self.patch_size)
        while chunk := list(islice(places, step)):
            patches = [readout.cut_patch(pixels[i], masks[i, s], self.patch_size) for i, s in chunk]
            images, segments = zip(*chunk, strict=True)
            out[images, segments] = self.runtime.infer(self._read, np.stack(patches))["vector"]
        return out


def concatenate(parts: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """Join batches, padding the second axis with zeros to its longest, and to at least 1."""
    if parts[0].ndim == 1:
        return np.concatenate(parts)
    width = max(1, *(part.shape[1] for part in parts))
    joined = np.zeros((sum(map(len, parts)), width, *parts[0].shape[2:]), parts[0].dtype)
    start = 0
    for part in parts:
        joined[start : start + len(part), : part.shape[1]] = part
        start += len(part)
    return joined


def join(batches: Sequence[Arrays]) -> Arrays:
    return {name: concatenate([batch[name] for batch in batches]) for name in batches[0]}


def _packed(masks: Bools) -> NDArray[np.uint8]:
    """Each row as bits. Rows of whole bytes can go as one, which is ten times as fast."""
    packed = np.packbits(masks, axis=-1 if masks.shape[-1] % 8 else None)
    return packed.reshape(*masks.shape[:-1], -1)


def _stored(features: Tensor) -> Tensor:
    """Half precision, in prediction too, so that it sees exactly what training saw."""
    return features.float().clamp(-65504, 65504).half()

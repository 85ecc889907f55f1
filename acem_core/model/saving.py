"""A saved model: `model.json`, `weights.safetensors`, `names.json` and `exemplars/`."""

import hashlib
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from acem_core.components import kinds
from acem_core.components.registry import BUILT_IN, Registry
from acem_core.features.extractor import Extractor
from acem_core.features.network import checksum
from acem_core.model import probes
from acem_core.model.classifier import Classifier
from acem_core.model.concepts import NAMES
from acem_core.model.manifest import MANIFEST, Manifest, Part
from acem_core.model.model import Model
from acem_core.model.sketch import sketch
from acem_core.storage.atomic import new_folder, write_bytes, write_json
from acem_core.storage.blobs import Arrays
from acem_core.storage.keys import source_digest
from acem_core.storage.tensors import to_arrays

WEIGHTS = "weights.safetensors"
EXEMPLARS = "exemplars"


def save(model: Model, folder: Path, *, self_contained: bool = False) -> None:
    """Write a new folder. Unless `self_contained`, pretrained networks are stored by name."""
    writer = _Writer(model.registry, self_contained)
    backbones = model.classifier.backbones
    writer.classifier("", model.classifier)
    if model.projection is not None:
        assert backbones.segmenter is not None
        probe = partial(probes.of_segmenter, backbones.segmenter, backbones.size)
        writer.part("segmenter", backbones.segmenter, probe)
        stored = not backbones.space_needs_blackbox
        writer.network("space", model.projection.space, backbones.segments, stored)
        statistics = {"mean": model.projection.mean, "deviation": model.projection.deviation}
        writer.arrays |= to_arrays(statistics, "projection")
    if model.blackbox is not None:
        writer.classifier("blackbox_", model.blackbox)
    for name, value in (("bank", model.bank), ("erasure", model.erasure)):
        if value is not None:
            writer.arrays |= {f"{name}/{key}": array for key, array in value.arrays().items()}
    digests = "\n".join(sorted(model.learnt_from)).encode()
    writer.arrays["learnt_from"] = np.frombuffer(digests, np.uint8)
    weights = safetensors.numpy.save(writer.arrays)
    manifest = Manifest.model_validate(
        {
            "name": model.name,
            "versions": model.registry.versions,
            "classes": model.classes,
            "concept_ids": model.concepts.ids,
            "seen_in": model.concepts.seen_in,
            "test_images": model.concepts.test_images,
            "size": backbones.size,
            "precision": model.precision,
            "parts": writer.parts,
            "weights": hashlib.sha256(weights).hexdigest(),
        }
    )
    with new_folder(folder) as staging:
        write_bytes(staging / WEIGHTS, weights)
        write_json(staging / MANIFEST, manifest.to_json())
        write_json(staging / NAMES, model.concepts.given)
        for id, picture in model.concepts.exemplars.items():
            (staging / EXEMPLARS).mkdir(exist_ok=True)
            (staging / EXEMPLARS / f"{id}.jpg").write_bytes(picture)


class _Writer:
    def __init__(self, registry: Registry, self_contained: bool) -> None:
        self.registry, self.self_contained = registry, self_contained
        self.parts: dict[str, Part] = {}
        self.arrays: Arrays = {}

    def part(
        self, role: str, component: kinds.Component, probe: probes.Probe, **facts: Any
    ) -> None:
        part = self.parts[role] = Part.of(component, self.registry, **facts)
        built_in = part.use.startswith(f"{BUILT_IN}:")  # Released with the format, and held to it.
        if not built_in and (answer := probes.steady_answer(probe)) is not None:
            part.source, self.arrays[f"probe/{role}"] = source_digest(component), answer

    def classifier(self, prefix: str, classifier: Classifier) -> None:
        module, backbones = classifier.module, classifier.backbones
        probe = partial(probes.of_head, module)
        self.part(f"{prefix}head", classifier.head, probe, shape=module.shape)
        self.arrays |= to_arrays(module.state_dict(), f"{prefix}head")
        if "image" in classifier.head.reads:
            assert backbones.encoder is not None
            self.network(f"{prefix}encoder", backbones.encoder, backbones.image, True)

    def network(
        self, role: str, backbone: kinds.Backbone, extractor: Extractor, storable: bool
    ) -> None:
        network, size = extractor.network, extractor.patch_size or extractor.prepare.size
        assert network is not None
        trained = isinstance(backbone, kinds.Encoder) and not backbone.frozen
        own = checksum(network)
        twin = any(part.checksum == own for part in self.parts.values())
        self.part(role, backbone, partial(probes.of_network, network, size), checksum=own)
        if storable and not twin and (self.self_contained or trained or not network.by_name):
            self.arrays |= to_arrays(network.state_dict(), role)
        else:
            self.arrays[f"sketch/{role}"] = sketch(network)

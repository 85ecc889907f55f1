"""A saved model: `model.json`, `weights.safetensors`, `names.json` and `exemplars/`."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import safetensors.numpy
from torch import Tensor

from acem_core.components import kinds
from acem_core.components.registry import Registry, installed
from acem_core.concepts.bank import ConceptBank
from acem_core.errors import AcemError
from acem_core.features.backbones import Backbones
from acem_core.features.erasure import Erasure
from acem_core.features.network import Network, checksum
from acem_core.features.projection import Projection
from acem_core.features.runtime import Runtime
from acem_core.heads.blackbox import BlackBox
from acem_core.model.classifier import Classifier
from acem_core.model.concepts import NAMES, Concepts
from acem_core.model.manifest import MANIFEST, Manifest, Part
from acem_core.model.model import Model
from acem_core.model.sketch import matches, sketch
from acem_core.recipe.sections import ComputeSettings
from acem_core.storage.atomic import new_folder, write_bytes, write_json
from acem_core.storage.blobs import Arrays
from acem_core.storage.tensors import section, to_arrays

WEIGHTS = "weights.safetensors"
EXEMPLARS = "exemplars"


def save(model: Model, folder: Path, *, self_contained: bool = False) -> None:
    """Write a new folder. Unless `self_contained`, pretrained networks are stored by name."""
    writer = _Writer(model.registry, self_contained)
    backbones = model.classifier.backbones
    writer.classifier("", model.classifier)
    if model.projection is not None:
        assert backbones.segmenter is not None
        writer.parts["segmenter"] = Part.of(backbones.segmenter, model.registry)
        stored = not backbones.space_needs_blackbox
        writer.network("space", model.projection.space, backbones.segments.network, stored)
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
    with new_folder(folder) as partial:
        write_bytes(partial / WEIGHTS, weights)
        write_json(partial / MANIFEST, manifest.to_json())
        write_json(partial / NAMES, model.concepts.given)
        for id, picture in model.concepts.exemplars.items():
            (partial / EXEMPLARS).mkdir(exist_ok=True)
            (partial / EXEMPLARS / f"{id}.jpg").write_bytes(picture)


class _Writer:
    def __init__(self, registry: Registry, self_contained: bool) -> None:
        self.registry, self.self_contained = registry, self_contained
        self.parts: dict[str, Part] = {}
        self.arrays: Arrays = {}

    def classifier(self, prefix: str, classifier: Classifier) -> None:
        module, backbones = classifier.module, classifier.backbones
        self.parts[f"{prefix}head"] = Part.of(classifier.head, self.registry, shape=module.shape)
        self.arrays |= to_arrays(module.state_dict(), f"{prefix}head")
        if "image" in classifier.head.reads:
            assert backbones.encoder is not None
            self.network(f"{prefix}encoder", backbones.encoder, backbones.image.network, True)

    def network(
        self, role: str, backbone: kinds.Backbone, network: Network | None, storable: bool
    ) -> None:
        assert network is not None
        trained = isinstance(backbone, kinds.Encoder) and not backbone.frozen
        own = checksum(network)
        twin = any(part.checksum == own for part in self.parts.values())
        self.parts[role] = Part.of(backbone, self.registry, checksum=own)
        if storable and not twin and (self.self_contained or trained or not network.by_name):
            self.arrays |= to_arrays(network.state_dict(), role)
        else:
            self.arrays[f"sketch/{role}"] = sketch(network)


def load(
    model: str | Path, *, device: str = "auto", components: Iterable[type[kinds.Component]] = ()
) -> Model:
    """Open a saved model: its folder, its run's folder, or an MLflow URI such as `runs:/ID/model`.

    `components` are the classes of any that were defined in Python and not installed.
    """
    folder = _locate(model)
    manifest = Manifest.read(folder)
    registry = installed().including(components)
    runtime = Runtime.choose(ComputeSettings(device=device, precision=manifest.precision))
    reader = _Reader(folder, manifest, registry, runtime)
    blackbox = reader.classifier("blackbox_", None) if "blackbox_head" in manifest.parts else None
    classifier = reader.classifier("", blackbox)
    space, arrays = classifier.backbones.space, reader.arrays
    bank, erasure = section(arrays, "bank"), section(arrays, "erasure")
    return Model(
        manifest.name,
        manifest.classes,
        read_concepts(folder, manifest),
        classifier,
        registry,
        Projection(space, **section(arrays, "projection")) if space else None,
        ConceptBank.from_arrays({k: v.numpy() for k, v in bank.items()}) if bank else None,
        Erasure(**erasure) if erasure else None,
        blackbox,
        manifest.precision,
        frozenset(bytes(arrays.get("learnt_from", b"")).decode().split()),
    )


def read_concepts(folder: Path, manifest: Manifest) -> Concepts:
    pictures = {id: folder / EXEMPLARS / f"{id}.jpg" for id in manifest.concept_ids}
    exemplars = {id: path.read_bytes() for id, path in pictures.items() if path.is_file()}
    concepts = Concepts(
        manifest.concept_ids, {}, exemplars, manifest.seen_in, manifest.test_images, folder
    )
    concepts.read_names()
    return concepts


def _locate(model: str | Path) -> Path:
    scheme, separator, _ = str(model).partition(":/")
    if separator and len(scheme) > 1 and not Path(model).exists():
        from acem_core.tracking.store import download

        model = download(str(model))
    folder = Path(model).expanduser().resolve()
    inner = (folder / name for name in ("model", "data/model"))  # A run; an MLflow model.
    return next((path for path in (folder, *inner) if (path / MANIFEST).is_file()), folder)


class _Reader:
    def __init__(
        self, folder: Path, manifest: Manifest, registry: Registry, runtime: Runtime
    ) -> None:
        self.manifest, self.registry, self.runtime = manifest, registry, runtime
        path = folder / WEIGHTS
        content = path.read_bytes() if path.is_file() else b""
        if hashlib.sha256(content).hexdigest() != manifest.weights:
            raise AcemError(f"{path} is missing or damaged. Restore it from a copy.")
        self.arrays = safetensors.numpy.load(content)

    def classifier(self, prefix: str, blackbox: Classifier | None) -> Classifier:
        parts, registry = self.manifest.parts, self.registry
        roles = {"encoder": f"{prefix}encoder"} | ({} if prefix else {"space": "space"})
        roles = {role: name for role, name in roles.items() if name in parts}
        states = {role: self._state(name) for role, name in roles.items()}
        encoder = segmenter = space = None
        if "encoder" in roles:
            encoder = parts[roles["encoder"]].restore(kinds.Encoder, registry, states["encoder"])
        if "space" in roles:
            segmenter = parts["segmenter"].restore(kinds.Segmenter, registry, {})
            space = parts["space"].restore(kinds.Space, registry, states["space"])

        def lend() -> BlackBox:
            assert blackbox is not None
            return blackbox.as_blackbox()

        def verify(role: str, network: Network) -> None:
            part = parts[roles[role]]
            if states[role] or part.checksum == checksum(network):
                return
            if not matches(network, self.arrays.get(f"sketch/{roles[role]}", np.empty(0, "f"))):
                raise AcemError(
                    f"The weights fetched for '{part.use}' differ from those that the model was "
                    "trained with, so it would predict wrongly. Where the original weights are, "
                    "make a self-contained copy with `acem export`."
                )

        stored = {role: state for role, state in states.items() if state}
        size = self.manifest.size
        backbones = Backbones(size, encoder, segmenter, space, self.runtime, lend, stored, verify)
        part, state = parts[f"{prefix}head"], section(self.arrays, f"{prefix}head")
        assert part.shape is not None
        head = part.restore(kinds.Head, registry, state)
        return Classifier.restore(head, part.shape, state, backbones)

    def _state(self, role: str) -> dict[str, Tensor]:
        """A network's stored weights. Networks with equal weights store them once."""
        parts = self.manifest.parts
        twins = (name for name, part in parts.items() if part.checksum == parts[role].checksum)
        return next((found for name in twins if (found := section(self.arrays, name))), {})

"""Opening a saved model, and refusing one that would predict wrongly."""

import hashlib
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np
import safetensors.numpy
from torch import Tensor

from acem_core.arrays import Size
from acem_core.components import kinds
from acem_core.components.registry import Registry, installed
from acem_core.concepts.bank import ConceptBank
from acem_core.errors import PLUGIN_CHANGED, AcemError
from acem_core.features.backbones import Backbones
from acem_core.features.erasure import Erasure
from acem_core.features.network import Network, checksum
from acem_core.features.projection import Projection
from acem_core.features.runtime import Runtime
from acem_core.heads.blackbox import BlackBox
from acem_core.model import probes
from acem_core.model.classifier import Classifier
from acem_core.model.concepts import Concepts
from acem_core.model.manifest import MANIFEST, Manifest
from acem_core.model.model import Model
from acem_core.model.saving import EXEMPLARS, WEIGHTS
from acem_core.model.sketch import matches
from acem_core.recipe.sections import ComputeSettings
from acem_core.storage.keys import source_digest
from acem_core.storage.tensors import section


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
        size = self.manifest.size
        if "encoder" in roles:
            encoder = parts[roles["encoder"]].restore(kinds.Encoder, registry, states["encoder"])
        if "space" in roles:
            segmenter = parts["segmenter"].restore(kinds.Segmenter, registry, {})
            self._recognise("segmenter", segmenter, partial(probes.of_segmenter, segmenter, size))
            space = parts["space"].restore(kinds.Space, registry, states["space"])

        def lend() -> BlackBox:
            assert blackbox is not None
            return blackbox.as_blackbox()

        def verify(role: str, network: Network, size: Size) -> None:
            if not states[role]:
                self._check_fetched(roles[role], network)
            backbone = space if role == "space" else encoder
            assert backbone is not None
            self._recognise(roles[role], backbone, partial(probes.of_network, network, size))

        stored = {role: state for role, state in states.items() if state}
        backbones = Backbones(size, encoder, segmenter, space, self.runtime, lend, stored, verify)
        part, state = parts[f"{prefix}head"], section(self.arrays, f"{prefix}head")
        assert part.shape is not None
        head = part.restore(kinds.Head, registry, state)
        classifier = Classifier.restore(head, part.shape, state, backbones)
        self._recognise(f"{prefix}head", head, partial(probes.of_head, classifier.module))
        return classifier

    def _check_fetched(self, role: str, network: Network) -> None:
        part, saved = self.manifest.parts[role], self.arrays.get(f"sketch/{role}", np.empty(0, "f"))
        if part.checksum != checksum(network) and not matches(network, saved):
            raise AcemError(
                f"The weights fetched for '{part.use}' differ from those that the model was "
                "trained with, so it would predict wrongly. Where the original weights are, "
                "make a self-contained copy with `acem export`."
            )

    def _recognise(self, role: str, component: kinds.Component, probe: probes.Probe) -> None:
        """A plugin that has raised its `state_version` answers for its own changes."""
        part = self.manifest.parts[role]
        upgraded = part.state_version != component.state_version
        if part.source is None or upgraded or part.source == source_digest(component):
            return
        try:
            answer = probes.answer(probe)
        except OSError as error:
            raise AcemError(f"The {component.kind} '{part.use}' needs a file: {error}.") from None
        if not probes.agree(self.arrays[f"probe/{role}"], answer):
            raise AcemError(
                f"The {component.kind} '{part.use}', or a file that it reads, has changed since "
                f"the model was saved, so it would predict wrongly. {PLUGIN_CHANGED}"
            )

    def _state(self, role: str) -> dict[str, Tensor]:
        """A network's stored weights. Networks with equal weights store them once."""
        parts = self.manifest.parts
        twins = (name for name, part in parts.items() if part.checksum == parts[role].checksum)
        return next((found for name in twins if (found := section(self.arrays, name))), {})

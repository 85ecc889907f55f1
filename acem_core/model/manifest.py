"""`model.json`: what a saved model consists of."""

import json
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

from pydantic import BaseModel, ValidationError
from torch import Tensor

from acem_core.components.kinds import Component
from acem_core.components.registry import Registry
from acem_core.errors import PLUGIN_CHANGED, AcemError, listed
from acem_core.heads.bottleneck import Shape
from acem_core.settings import SAVED
from acem_core.storage.keys import digest

FORMAT = 1
MANIFEST = "model.json"

C = TypeVar("C", bound=Component)


class Part(BaseModel):
    use: str
    """`distribution:name`"""
    state_version: int
    options: dict[str, Any]
    checksum: str | None = None
    """Of a network's weights, whether they are stored or fetched by name."""
    shape: Shape | None = None
    """Of a head."""
    source: str | None = None
    """The digest of a plugin's files, if the model has its answer to a probe."""

    @classmethod
    def of(cls, component: Component, registry: Registry, **facts: Any) -> Self:
        return cls(
            use=registry.entry(type(component)).qualified,
            state_version=component.state_version,
            options=component.model_dump(mode="json"),
            **facts,
        )

    def restore(self, kind: type[C], registry: Registry, state: dict[str, Tensor]) -> C:
        """The component. If it has moved on since, `state` is upgraded in place."""
        component = registry.component(kind.kind, self.use)
        options = self.options
        try:
            if self.state_version > component.state_version:
                raise NotImplementedError
            for version in range(self.state_version, component.state_version):
                options, upgraded = component.upgrade(version, dict(options), dict(state))
                state.clear()
                state.update(upgraded)
                self.checksum = None if state else self.checksum
            restored = component.model_validate(options, context=SAVED)
        except NotImplementedError:
            raise AcemError(
                f"The installed '{self.use}' (state version {component.state_version}) cannot read "
                f"what it saved at version {self.state_version}. Install the release that saved it."
            ) from None
        except ValidationError as error:
            names = listed(sorted({str(*found["loc"][:1]) for found in error.errors()}))
            raise AcemError(
                f"The installed '{self.use}' cannot read the options that it saved: {names}. "
                f"{PLUGIN_CHANGED}"
            ) from None
        assert isinstance(restored, kind)
        return restored


class Manifest(BaseModel):
    format: int = FORMAT
    name: str
    versions: dict[str, str]
    classes: tuple[str, ...]
    concept_ids: tuple[int, ...]
    seen_in: tuple[int, ...]
    test_images: int
    size: tuple[int, int]
    precision: Literal["auto", "float32", "bfloat16"]
    parts: dict[str, Part]
    weights: str
    """The checksum of `weights.safetensors`."""

    def to_json(self) -> dict[str, Any]:
        content = self.model_dump(mode="json")
        return content | {"checksum": digest(content)}

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / MANIFEST
        if not path.is_file():
            raise AcemError(f"{folder} holds no saved model. Give a run's `model` folder.")
        try:
            content = json.loads(path.read_bytes())
            if content["format"] > FORMAT:
                raise AcemError(
                    f"{folder} has model format {content['format']}, but this ACEM reads up to "
                    f"{FORMAT}. Upgrade ACEM."
                )
            if content.pop("checksum") != digest(content):
                raise ValueError("it does not match its checksum")
            return cls.model_validate(content)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise AcemError(f"{path} is damaged: {error}. Restore it from a copy.") from None

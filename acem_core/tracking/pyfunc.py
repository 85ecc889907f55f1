"""A saved model as an MLflow model. MLflow imports this module to load it; nothing is pickled."""

import base64
import binascii
import json
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from acem_core.errors import AcemError
from acem_core.progress import note
from acem_core.tracking.store import import_mlflow
from acem_core.tracking.wheels import write_wheel

if TYPE_CHECKING:
    from acem_core.data.images import AnyImage


def save_pyfunc(model: Path, destination: Path) -> None:
    from acem_core.components.registry import BUILT_IN, LOCAL
    from acem_core.model.manifest import Manifest

    used = {part.use.partition(":")[0] for part in Manifest.read(model).parts.values()}
    if LOCAL in used:
        note(
            "MLflow cannot serve this model, since it has a component that no package provides. "
            "Open it with acem_core.load(URI, components=[...])."
        )
    # ACEM and its plugins need not be on a package index, so the model brings them along.
    wheels = model.with_name("wheels")
    names = [write_wheel(name, wheels) for name in sorted((used | {BUILT_IN}) - {LOCAL})]
    import_mlflow().pyfunc.save_model(
        str(destination),
        loader_module=__name__,
        data_path=str(model),
        pip_requirements=[f"wheels/{name}" for name in names],
    )
    wheels.rename(destination / wheels.name)


class _Served:
    def __init__(self, folder: str) -> None:
        from acem_core.model.loading import load

        self.model = load(folder)

    def predict(self, model_input: Any) -> Any:
        """Takes images, or a table with an `image` column and perhaps an `interventions` column
        of mappings. Returns a table with the fields of `acem predict --json`."""
        import pandas as pd

        if isinstance(model_input, np.ndarray) and model_input.ndim > 1:
            model_input = list(model_input) if model_input.ndim == 4 else [model_input]
        if isinstance(model_input, pd.DataFrame | dict):
            if "image" not in model_input:
                raise _refusal("The input needs a column named `image`.")
            images, changes = _listed(model_input["image"]), model_input.get("interventions")
        else:
            images, changes = _listed(model_input), None
        sources = [_source(image) for image in images]
        try:
            if changes is None:
                predictions = self.model.predict(sources)
            else:
                if len(changes := _listed(changes)) != len(sources):
                    raise _refusal("Give one entry of `interventions` for each image.")
                pairs = zip(sources, changes, strict=True)
                predictions = [self.model.predict([s], _mapping(c))[0] for s, c in pairs]
        except AcemError as error:
            raise _refusal(str(error)) from None
        columns = ["label", "probability", "score", "bias", "concepts", "error"]
        table = pd.DataFrame([each.to_json() for each in predictions], columns=columns)
        return table.astype(object).where(table.notna(), None)


def _listed(values: Any) -> list[Any]:
    many = np.iterable(values) and not isinstance(values, str | bytes | dict)
    return list(values) if many else [values]


def _mapping(value: Any) -> Any:
    """None for an empty cell. What is no mapping is left for the model to refuse."""
    import pandas as pd

    if isinstance(value, str):
        with suppress(ValueError):
            return json.loads(value.strip() or "null")
    return None if pd.isna(value) is True else value


def _source(image: Any) -> "AnyImage":
    """Text is base64, never a path: a request must not make the server read its own files."""
    if isinstance(image, str):
        try:
            return base64.b64decode("".join(image.split()), validate=True)
        except (binascii.Error, ValueError):
            raise _refusal(
                "Text must be an image file's content in base64. For a file, pass a pathlib.Path."
            ) from None
    array = np.asarray(image) if isinstance(image, list) else image
    return array


def _refusal(message: str) -> Exception:
    error: Exception = import_mlflow().MlflowException.invalid_parameter_value(message)
    return error


def _load_pyfunc(path: str) -> _Served:
    return _Served(path)

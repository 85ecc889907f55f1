"""What `Model.explain` returns."""

import io
import zlib
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from PIL import Image

from acem_core.data.images import AnyImage, UnreadableImage, open_image, read_pixels
from acem_core.errors import AcemError
from acem_core.explaining.account import Account, percent
from acem_core.explaining.reasoning import Reasoning
from acem_core.explaining.regions import Region, enlarge
from acem_core.model.concepts import Interventions
from acem_core.model.model import Model
from acem_core.model.prediction import ConceptValue, Prediction
from acem_core.pictures.decision import PHOTO, draw_decision
from acem_core.storage.atomic import write_bytes

FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WEBP"}
ENCODING = {"compress_level": 1, "compress_type": zlib.Z_RLE, "quality": 92, "subsampling": 0}
"""At its default settings, PNG would take longer than the backbone."""


@dataclass(frozen=True, repr=False, eq=False)
class Explanation:
    """One decision. It keeps what the backbone saw, and works out the rest when asked."""

    reasoning: Reasoning
    source: bytes | Image.Image
    """A copy, so that a later change to the file or the array cannot alter the picture."""
    path: Path | None = None

    def __repr__(self) -> str:
        account = self.account
        return f"<Explanation: {account.label} ({percent(account.probability)})>"

    @property
    def prediction(self) -> Prediction:
        """Just as `Model.predict` gives it."""
        seen = self.reasoning
        (decided,) = seen.model.decide(seen.detection, seen.interventions)
        return replace(decided, path=str(self.path) if self.path else None)

    @cached_property
    def account(self) -> Account:
        """The deciding concepts, and the contrast with the runner-up class."""
        return self.reasoning.account()

    @property
    def worth_checking(self) -> ConceptValue | None:
        """The concept whose true value is expected to change the prediction most, if any is."""
        position = self.reasoning.worth_checking()
        return None if position is None else self.prediction.concepts[position]

    def intervene(self, interventions: Interventions | None) -> "Explanation":
        """A new explanation with these concepts set too. It runs no backbone."""
        seen = self.reasoning
        if (new := seen.model.concepts.interventions(interventions)) is None:
            return self
        merged = seen.interventions.where(new.isnan(), new)
        return replace(self, reasoning=replace(seen, interventions=merged))

    def region(self, concept: int | str) -> Region | None:
        """Where a concept is or, if it is absent, the closest match. None if it has no region."""
        mask = self.reasoning.mask(self.reasoning.model.concepts.position(concept))
        return None if mask is None else enlarge(mask, self._size)

    def picture(self) -> Image.Image:
        return draw_decision(open_image(self.source, at_least=PHOTO), self.account, self.reasoning)

    def encode(self, format: str = "PNG") -> bytes:
        content = io.BytesIO()
        self.picture().save(content, format, **ENCODING)
        return content.getvalue()

    def save(self, path: str | Path) -> None:
        """Write the picture. It replaces an earlier file, but never the image that it explains."""
        path = Path(path).expanduser()
        if path.suffix.lower() not in FORMATS:
            raise AcemError(f"Cannot write {path}: end its name with {', '.join(FORMATS)}.")
        if self.path and self.path.exists() and path.exists() and path.samefile(self.path):
            raise AcemError(f"{path} is the image being explained. Name another file.")
        write_bytes(path, self.encode(FORMATS[path.suffix.lower()]))

    def _repr_png_(self) -> bytes:
        return self.encode()

    @cached_property
    def _size(self) -> tuple[int, int]:
        return open_image(self.source).size


def explain(model: Model, image: str | AnyImage) -> Explanation:
    path = Path(image).expanduser() if isinstance(image, str | Path) else None
    try:
        source = _own_copy(path or image)
        pixels = read_pixels(source, model.classifier.backbones.size)
    except (UnreadableImage, OSError) as error:
        cause = getattr(error, "strerror", None) or error
        raise AcemError(f"Cannot read {path or 'the image'}: {cause}. Give one image.") from None
    return Explanation(Reasoning.about(model, model.embed([pixels], regions=True)), source, path)


def _own_copy(image: str | AnyImage) -> bytes | Image.Image:
    if isinstance(image, str | Path):
        return Path(image).read_bytes()
    return image if isinstance(image, bytes) else open_image(image)

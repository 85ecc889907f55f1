"""The images that a person has uploaded. They are kept in memory, and never written to disk."""

from threading import Lock
from uuid import uuid4

from acem_core.data.images import UnreadableImage, open_image
from acem_core.errors import AcemError

KEPT = 8


class Uploads:
    def __init__(self) -> None:
        self._contents: dict[str, bytes] = {}
        self._lock = Lock()

    def add(self, content: bytes, name: str) -> str:
        with self._lock:  # One at a time, since a small file can unpack into a large image.
            try:
                open_image(content, at_least=1)
            except UnreadableImage as error:
                raise AcemError(f"Cannot read {name}: {error}.") from None
            key = f"upload-{uuid4().hex}"
            self._contents = dict([*self._contents.items(), (key, content)][-KEPT:])
        return key

    def get(self, key: str) -> bytes:
        if (content := self._contents.get(key)) is None:
            raise AcemError("The workbench does not hold that image. Pick one, or upload it again.")
        return content

"""Packing an installed distribution, editable or not, back into a wheel."""

import base64
import hashlib
import re
from collections.abc import Iterator
from importlib.metadata import Distribution, PackageNotFoundError, distribution
from importlib.util import find_spec
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from acem_core.errors import AcemError


def write_wheel(name: str, folder: Path) -> str:
    """Returns the file's name."""
    try:
        installed = distribution(name)
    except PackageNotFoundError:
        raise AcemError(f"The model needs the package '{name}'. Install it first.") from None
    stem = f"{re.sub(r'[-_.]+', '_', installed.name).lower()}-{installed.version}"
    files = dict(_sources(installed))
    for metadata in ("METADATA", "WHEEL", "entry_points.txt"):
        files[f"{stem}.dist-info/{metadata}"] = (installed.read_text(metadata) or "").encode()
    record = [f"{path},sha256={_hash(data)},{len(data)}" for path, data in files.items()]
    files[f"{stem}.dist-info/RECORD"] = "\n".join([*record, f"{stem}.dist-info/RECORD,,"]).encode()
    tag = re.search(r"^Tag: (\S+)", installed.read_text("WHEEL") or "", re.MULTILINE)
    wheel = folder / f"{stem}-{tag[1] if tag else 'py3-none-any'}.whl"
    folder.mkdir(exist_ok=True)
    with ZipFile(wheel, "w", ZIP_DEFLATED) as archive:
        for path, data in files.items():
            archive.writestr(path, data)
    return wheel.name


def _sources(installed: Distribution) -> Iterator[tuple[str, bytes]]:
    """The code and resources of the packages that its entry points name. Other files there, such
    as a developer's photos or secrets in an editable install, stay behind."""
    recorded = {str(file) for file in installed.files or ()}
    for package in sorted({point.module.partition(".")[0] for point in installed.entry_points}):
        spec = find_spec(package)
        if spec is None or spec.origin is None:
            continue
        origin = Path(spec.origin)
        root = origin.parent if spec.submodule_search_locations else origin
        for file in sorted(root.rglob("*")) if root.is_dir() else [root]:
            path = file.relative_to(root.parent).as_posix()
            source = file.suffix in (".py", ".yaml", ".html", ".css", ".js", ".jinja", ".typed")
            if file.is_file() and file.suffix != ".pyc" and (source or path in recorded):
                yield path, file.read_bytes()


def _hash(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()

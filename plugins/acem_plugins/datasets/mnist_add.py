"""MNIST-ADD, from the official IDX files."""

import gzip
from pathlib import Path

import numpy as np
from pydantic import Field

from acem_core.api import AcemError, Data, Dataset, Pixels
from acem_plugins.datasets.digit_pairs import pair_digits


class MnistAdd(Dataset):
    """The paper's MNIST-ADD: sums of two MNIST digits from 0 to 5, with 12 true concepts."""

    name = "mnist_add"
    must_exist = ("path",)

    path: Path | None = Field(
        None, description="A folder with the four IDX files; by default torchvision downloads them."
    )
    train_pairs: int = Field(30000, ge=1, description="Training images.")
    val_pairs: int = Field(2000, ge=1, description="Validation images, from a tenth of the digits.")
    test_pairs: int = Field(3000, ge=1, description="Test images, from MNIST's test digits.")

    def load(self) -> Data:
        root = self.path or _download()
        images, values = _read(root, "train-images"), _read(root, "train-labels").astype(np.int64)
        generator = np.random.default_rng(self.seed)
        val, train = np.split(generator.permutation(len(images)), [len(images) // 10])
        pools = [(images[rows], values[rows]) for rows in (train, val)]
        pools.append((_read(root, "t10k-images"), _read(root, "t10k-labels").astype(np.int64)))
        return pair_digits(pools, (self.train_pairs, self.val_pairs, self.test_pairs), generator)


def _download() -> Path:
    from platformdirs import user_data_path
    from torchvision.datasets import MNIST

    root = user_data_path("acem")
    try:
        MNIST(root, download=True)
    except (RuntimeError, OSError):
        raise AcemError(
            "Cannot download MNIST. Put its four IDX files in a folder, and set dataset.path to it."
        ) from None
    return root


def _read(root: Path, stem: str) -> Pixels:
    found = (
        file
        for inner in ("", "raw", "MNIST/raw")
        for file in sorted((root / inner).glob(f"{stem}*ubyte*"))
    )
    path = next((file for file in found if file.is_file()), None)
    if path is None:
        raise AcemError(f"{root} has no MNIST file {stem}-idx?-ubyte, plain or gzipped.")
    try:
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        shape = np.frombuffer(content, ">u4", count=content[3], offset=4)
        return np.frombuffer(content, np.uint8, offset=4 + shape.nbytes).reshape(shape)
    except (OSError, EOFError, ValueError, IndexError) as error:
        raise AcemError(f"{path} is damaged: {error}. Download it again.") from None

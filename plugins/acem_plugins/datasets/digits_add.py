"""The addition task on the digits that scikit-learn ships, which needs no download."""

import numpy as np
from pydantic import Field

from acem_core.api import Data, Dataset
from acem_plugins.datasets.digit_pairs import pair_digits


class DigitsAdd(Dataset):
    """Sums of two of scikit-learn's bundled 8x8 digits, enlarged to 28x56 pixels."""

    name = "digits_add"

    train_pairs: int = Field(3000, ge=1, description="Training images.")
    val_pairs: int = Field(500, ge=1, description="Validation images.")
    test_pairs: int = Field(1000, ge=1, description="Test images.")

    def load(self) -> Data:
        from PIL import Image
        from sklearn.datasets import load_digits

        digits = load_digits()
        small = np.rint(digits.images * 255 / 16).astype(np.uint8)
        large = [
            Image.fromarray(each).resize((24, 24), Image.Resampling.BILINEAR) for each in small
        ]
        # The margin keeps the two digits of a pair from touching.
        images = np.pad(np.array(large), ((0, 0), (2, 2), (2, 2)))
        generator = np.random.default_rng(self.seed)
        ends = [int(share * len(images)) for share in (0.65, 0.8)]
        parts = np.split(generator.permutation(len(images)), ends)
        pools = [(images[rows], digits.target[rows].astype(np.int64)) for rows in parts]
        return pair_digits(pools, (self.train_pairs, self.val_pairs, self.test_pairs), generator)

"""The paper's MNIST-ADD task: two digits from 0 to 5 side by side, labelled with their sum."""

import numpy as np

from acem_core.api import Data, Ints, Pixels, Split

DIGITS = 6


def pair_digits(
    pools: list[tuple[Pixels, Ints]], counts: tuple[int, int, int], generator: np.random.Generator
) -> Data:
    """From the (N, 28, 28) digits and their values for train, val and test, which share none."""
    train, val, test = (_pairs(*pool, n, generator) for pool, n in zip(pools, counts, strict=True))
    names = tuple(f"{side} {digit}" for side in ("left", "right") for digit in range(DIGITS))
    return Data(tuple(map(str, range(2 * DIGITS - 1))), train, val, test, names)


def _pairs(images: Pixels, values: Ints, count: int, generator: np.random.Generator) -> Split:
    usable = np.flatnonzero(values < DIGITS)
    # Whole shuffles one after another, so that every digit is used about equally often.
    rounds = [generator.permutation(usable) for _ in range(2 * count // len(usable) + 1)]
    left, right = np.concatenate(rounds)[: 2 * count].reshape(count, 2).T
    one_hot = np.eye(DIGITS, dtype=np.float32)
    return Split(
        list(np.concatenate([images[left], images[right]], axis=2)),
        values[left] + values[right],
        np.concatenate([one_hot[values[left]], one_hot[values[right]]], axis=1),
    )

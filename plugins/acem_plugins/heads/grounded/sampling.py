"""Samples that keep fitting within bounds on large data, and leave no class out."""

import numpy as np

from acem_core.api import Ints


def turns(labels: Ints) -> Ints:
    """(N,) each row's place among its class, from 0, in an order unrelated to the files'.

    The order ignores the seed, so that runs differ in their clusters and not in their samples.
    """
    order = np.lexsort((np.random.default_rng(0).random(len(labels)), labels))
    places = np.empty(len(labels), np.int64)
    places[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return places


def even_sample(labels: Ints, most: int) -> Ints:
    """Sorted rows, taken from each class in turn until there are `most`."""
    return np.sort(np.argsort(turns(labels), kind="stable")[:most])


def thin(count: int, most: int) -> Ints:
    """At most `most` sorted positions among `count`."""
    return np.sort(np.random.default_rng(0).permutation(count)[:most])

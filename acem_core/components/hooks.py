"""The hooks that a plugin module implements: one a kind, and two for recipes."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import pluggy

from acem_core.components.kinds import Clusterer, Dataset, Encoder, Filter, Head, Segmenter, Space

API_VERSION = 1
"""A plugin module states the version it was written for as `ACEM_API`."""
GROUP = "acem"

hookspec = pluggy.HookspecMarker(GROUP)
hookimpl = pluggy.HookimplMarker(GROUP)


@hookspec
def acem_datasets() -> Iterable[type[Dataset]]:
    """Sources of labelled images."""
    return ()


@hookspec
def acem_segmenters() -> Iterable[type[Segmenter]]:
    """Ways to cut an image into segments."""
    return ()


@hookspec
def acem_spaces() -> Iterable[type[Space]]:
    """Activation spaces, in which segments are compared."""
    return ()


@hookspec
def acem_clusterers() -> Iterable[type[Clusterer]]:
    """Ways to group segments into clusters, and clusters into concepts."""
    return ()


@hookspec
def acem_filters() -> Iterable[type[Filter]]:
    """Tests that a cluster must pass to become a concept."""
    return ()


@hookspec
def acem_encoders() -> Iterable[type[Encoder]]:
    """Networks that turn an image into a head's input."""
    return ()


@hookspec
def acem_heads() -> Iterable[type[Head]]:
    """Models that predict concepts and the class."""
    return ()


@hookspec
def acem_recipes() -> Iterable[Path]:
    """YAML files, each of which becomes a bundled recipe named after the file."""
    return ()


@hookspec
def acem_install_hints() -> Mapping[str, str]:
    """For components and recipes that ship elsewhere: by name, how to install them."""
    return {}

"""The base class of each kind of component.

A component is one frozen pydantic class whose fields are its recipe options. Nothing here imports
torch, and a module that declares a component should not either: import it inside the method.
"""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pydantic import Field

from acem_core.settings import Settings

if TYPE_CHECKING:
    from torch import Tensor

    from acem_core.arrays import Bools, Floats, Ints, Pixels
    from acem_core.concepts.clusters import Cluster, Dropped
    from acem_core.concepts.filtering import FilterContext
    from acem_core.data.dataset import Data
    from acem_core.features.network import Network, NetworkContext
    from acem_core.heads.bottleneck import Bottleneck, Shape
    from acem_core.heads.task import Task


class Component(Settings):
    kind: ClassVar[str]
    name: ClassVar[str]
    """What a recipe writes after `use:`."""
    state_version: ClassVar[int] = 1
    """Raise it when models saved by the previous version need `upgrade` to load."""

    @classmethod
    def upgrade(
        cls, version: int, options: dict[str, Any], state: dict[str, Tensor]
    ) -> tuple[dict[str, Any], dict[str, Tensor]]:
        """Turn the options and tensors saved at `version` into those of `version + 1`."""
        raise NotImplementedError


class Dataset(Component):
    kind = "dataset"

    seed: int = Field(0, ge=0, lt=2**32, description="Fixes the samples and the splits.")

    @abstractmethod
    def load(self) -> Data:
        """List the images and labels of each split. Files need not be opened."""

    def load_given(self) -> Data:
        """For scoring a saved model: the same, but a split that `load` draws may stay empty."""
        return self.load()


class Segmenter(Component):
    kind = "segmenter"

    @abstractmethod
    def segment(self, image: Pixels) -> Bools:
        """(segments, h, w) masks, none empty, which may overlap; there may be no segment.

        The grid covers the whole image and may be coarser than it, but depends only on its size.
        Called from several threads or processes at once.
        """


class Backbone(Component):
    """What spaces and encoders share: a network."""

    @abstractmethod
    def build(self, context: NetworkContext) -> Network:
        """Load the network. A space and an encoder that inherit this method from one class, and
        agree on that class's options, share one network and one forward pass."""


class Space(Backbone):
    kind = "space"

    readout: Literal["pooled", "crop"] = Field(
        "pooled",
        description="`pooled` runs the image once and averages the feature map under each mask. "
        "`crop` cuts each segment out, resizes it and runs it through the network.",
    )
    patch_size: int | None = Field(
        None, ge=4, le=2048, description="Side of a `crop` patch; by default the working size."
    )
    normalise: bool = Field(
        False, description="Standardise segment features and scale them to unit length."
    )
    position: float = Field(
        0.0, ge=0, description="Weight of a segment's position, relative to its features' spread."
    )


class Encoder(Backbone):
    kind = "encoder"

    frozen: bool = Field(True, description="Keep the weights fixed, or train them with the head.")
    rate_factor: float = Field(
        0.02, gt=0, description="The encoder's learning rate, as a share of the head's."
    )


class Clusterer(Component):
    kind = "clusterer"

    @abstractmethod
    def cluster(self, points: Floats, seed: int, count: int | None = None) -> Ints:
        """(N,) cluster numbers for (N, D) points, -1 for noise. N may be as low as 1.

        Aggregation passes the `count` it wants; a method that finds its own may ignore it.
        Called from several threads at once.
        """


class Filter(Component):
    kind = "filter"

    @abstractmethod
    def apply(self, clusters: list[Cluster], context: FilterContext) -> list[Cluster | Dropped]:
        """One result a cluster, in order: the cluster, perhaps trimmed, or why it is dropped."""


class Head(Component):
    kind = "head"

    reads: ClassVar[frozenset[str]] = frozenset({"image"})
    """Its inputs: "image" for the encoder's vector, "segments" for the space's features."""
    has_concepts: ClassVar[bool] = True
    """False for a black box; no concepts are then discovered."""
    needs_labelling: ClassVar[bool] = True
    """False for a head that learns from the bank itself: images are then not labelled with the
    discovered concepts, and the task's concept labels are all false."""

    @abstractmethod
    def build(self, shape: Shape) -> Bottleneck:
        """An untrained module. A saved model is this plus its `state_dict`."""

    def fit(self, task: Task) -> Bottleneck:
        """By default, minimise the module's own loss, stopping early on validation data."""
        return task.train_module(self.build(task.shape))


KINDS: dict[str, type[Component]] = {
    kind.kind: kind for kind in (Dataset, Segmenter, Space, Clusterer, Filter, Encoder, Head)
}

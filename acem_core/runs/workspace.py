"""What the stages of a run share. Each result is computed when first needed, and cached."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from acem_core.arrays import Ints
from acem_core.concepts.clustering import discovery_sample
from acem_core.concepts.discovery import Discovery, discover
from acem_core.concepts.filtering import FilterContext
from acem_core.data.checks import check
from acem_core.evaluation.observation import observe
from acem_core.features.backbones import Backbones
from acem_core.features.extractor import Extractor
from acem_core.features.projection import Projection
from acem_core.features.runtime import Runtime
from acem_core.features.shards import ShardRows, ShardStore
from acem_core.features.table import FeatureTable
from acem_core.heads.blackbox import BlackBox
from acem_core.heads.task import Curve
from acem_core.model.classifier import Classifier
from acem_core.progress import note
from acem_core.recipe.model import Recipe
from acem_core.runs.clock import Clock
from acem_core.runs.fitting import fit
from acem_core.runs.supervision import no_concepts
from acem_core.storage.cache import Cache
from acem_core.storage.keys import core_digest, digest

IMAGE, SEGMENTS = frozenset({"image"}), frozenset({"segments"})
PROJECTION_IMAGES = 2000


class Workspace:
    def __init__(self, recipe: Recipe, cache: Cache, clock: Clock | None = None) -> None:
        self.recipe, self.cache, self.clock = recipe, cache, clock or Clock()
        self.runtime = Runtime.choose(recipe.compute)
        with self.clock("data"):
            self.checked = check(recipe.dataset.load(), recipe.images.skip_damaged)
        self.data = self.checked.data
        self.notes = list(self.data.notes)
        for text in self.notes:
            note(text)
        self.store = ShardStore(cache)
        self.backbones = Backbones(
            recipe.images.size,
            recipe.encoder,
            recipe.segmenter,
            recipe.space,
            self.runtime,
            self.blackbox,
        )
        self.curves: dict[str, Curve] = {}
        self.on_curve: Callable[[str, Curve], None] = lambda role, curve: None
        self._rows: dict[tuple[str, str], ShardRows] = {}

    def rows(self, extractor: Extractor, split: str, subset: Ints | None = None) -> ShardRows:
        images, digests = self.data.splits[split].images, self.checked.digests[split]
        with self.clock("embed"):
            if subset is not None:
                chosen = [images[row] for row in subset], [digests[row] for row in subset]
                return self.store.rows(extractor, *chosen)
            if (extractor.key, split) not in self._rows:
                self._rows[extractor.key, split] = self.store.rows(extractor, images, digests)
        return self._rows[extractor.key, split]

    def table(
        self,
        split: str,
        reads: frozenset[str],
        backbones: Backbones | None = None,
        subset: Ints | None = None,
    ) -> FeatureTable:
        """A split's features. The encoder is that of `backbones`, which may have been trained;
        without them it is the recipe's, and yields pixels if it is still to be trained."""
        image = segments = projection = None
        source = backbones or self.backbones
        if "image" in reads:
            untrained = backbones is None and not self.recipe.encoder.frozen
            image = self.rows(source.pixels if untrained else source.image, split, subset)
        if "segments" in reads:
            segments = self.rows(source.segments, split, subset)
            projection = self.projection
        return FeatureTable(image, segments, projection)

    @cached_property
    def projection(self) -> Projection:
        raw = FeatureTable(segment_rows=self.rows(self.backbones.segments, "train"))
        rows = np.unique(np.linspace(0, len(raw) - 1, PROJECTION_IMAGES).astype(np.int64))
        with self.clock("embed"):
            return Projection.fit(self.recipe.space, (batch for _, batch in raw.batches(rows)))

    def key(self, *parts: object) -> str:
        """For anything fitted on the training images, with or without the black box."""
        recipe, backbones = self.recipe, self.backbones
        return digest(
            self.checked.fingerprint("train", "val"),
            (backbones.image if recipe.encoder.frozen else backbones.pixels).key,
            [recipe.encoder, recipe.blackbox, recipe.training, recipe.seed],
            [self.runtime.device.type, str(self.runtime.dtype)],
            core_digest("heads/*.py", "features/table.py", "features/projection.py"),
            core_digest("runs/fitting.py"),
            parts,
        )

    @cached_property
    def discovery_key(self) -> str:
        recipe = self.recipe
        settings = recipe.concepts.model_dump(exclude={"source", "labelling", "aggregator"})
        parts = [recipe.space, recipe.clusterer, recipe.filters, recipe.concepts.aggregator]
        return self.key(self.backbones.segments.key, parts, settings, core_digest("concepts/*.py"))

    @cached_property
    def filter_context(self) -> FilterContext:
        recipe, train, classes = self.recipe, self.data.train, self.data.classes
        per_class = recipe.concepts.images_per_class
        return FilterContext(
            classes,
            train.images,
            train.labels,
            self.table("train", SEGMENTS),
            discovery_sample(train.labels, len(classes), per_class, recipe.seed),
            recipe.images.size,
            recipe.seed,
            self.blackbox,
        )

    @cached_property
    def discovery(self) -> Discovery:
        context = self.filter_context
        with self.clock("discover"):
            stored = self.cache.fetch(
                "concepts",
                self.discovery_key,
                lambda _: discover(self.recipe, context, self.runtime.workers).pack(),
            )
            return Discovery.unpack(*stored)

    @cached_property
    def baseline(self) -> Classifier:
        """The black box: the same encoder and training, without concepts."""
        with self.clock("blackbox"):
            return fit(self, self.recipe.blackbox, no_concepts(self.data), "blackbox")

    @cached_property
    def baseline_answers(self) -> Ints:
        """The black box's class for each test image."""
        table = self.table("test", IMAGE, self.baseline.backbones)
        return observe(self.baseline.module, table).predicted

    def blackbox(self) -> BlackBox:
        return self.baseline.as_blackbox().to(self.runtime.device)

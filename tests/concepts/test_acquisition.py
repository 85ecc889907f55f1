from types import SimpleNamespace

import numpy as np
import pytest
import torch

import acem_core
from acem_core import AcemError
from acem_core.api import Cluster, ConceptBank, Dropped, FeatureTable, load_recipe
from acem_core.concepts.labelling import label
from acem_core.features.table import MemoryRows
from acem_core.runs.workspace import Workspace
from acem_core.storage.cache import Cache
from acem_plugins.filters.outliers import Outliers
from tests.toys import frozen, write_toys


def cluster(members, images):
    rows = np.stack([np.arange(members) % images, np.arange(members)], 1)
    return Cluster.around(0, np.arange(members, dtype=np.float32)[:, None], rows, np.ones(members))


@pytest.mark.parametrize(
    ("members", "images", "kept"),
    [
        (40, 40, False),
        (41, 21, True),
        (43, 11, True),
        (44, 11, False),
        (209, 21, True),
        (210, 21, False),
        (100, 20, False),
    ],
)
def test_aces_outlier_rules_at_their_edges(members, images, kept):
    context = SimpleNamespace(discovery_rows=[np.arange(40)])
    (result,) = Outliers().apply([cluster(members, images)], context)
    assert isinstance(result, Dropped) != kept
    if kept:
        assert len(result) == 40
        assert result.distances.max() <= 20


@pytest.mark.parametrize(
    ("images", "kept"), [([1, 1], [1, 1]), ([1, 2, 2], [2, 2]), ([2, 3, 5], [3, 5])]
)
def test_a_class_without_widespread_clusters_keeps_those_from_the_most_images(images, kept):
    context = SimpleNamespace(discovery_rows=[np.arange(8)])
    results = Outliers(min_images=0.25).apply([cluster(60, count) for count in images], context)
    assert [len(each.images) for each in results if isinstance(each, Cluster)] == kept


def test_labels_test_every_sphere_or_only_those_of_the_images_class():
    # Concept 0 is two spheres, from classes 0 and 1; the space between them is not in it.
    centres = np.float32([[0, 0], [10, 0], [0, 10]])
    bank = ConceptBank(centres, np.float32([1, 2, 1]), np.array([0, 1, 1]), np.array([0, 0, 1]))
    arrays = {
        "segments": np.float16([[[11.9, 0], [0, 10.5]], [[5, 0], [0, 11.1]], [[0, 10], [0, 0]]]),
        "areas": np.float32([[1, 1], [1, 1], [1, 0]]),
        "positions": np.zeros((3, 2, 2), np.float32),
        "vector": np.ones((3, 2), np.float16),
    }
    table = FeatureTable(segment_rows=MemoryRows(arrays))
    assert label(bank, table).tolist() == [[True, True], [False, False], [False, True]]
    own = label(bank, table, np.array([0, 0, 1]))
    assert own.tolist() == [[False, False], [False, False], [False, True]]


def discover(recipe, changes):
    with Cache() as cache:
        work = Workspace(load_recipe(recipe, changes), cache)
        return work.discovery.bank, work.filter_context


def test_clusters_merge_into_the_colours_and_lie_in_their_spheres(recipe):
    bank, context = discover(recipe, {})
    colours = {}
    for sphere, (concept, each) in enumerate(zip(bank.concepts, bank.clusters, strict=True)):
        pixels, masks = context.pixels(each.members[:, 0]), context.masks(each.members)
        colours.setdefault(concept, set()).add(int(pixels[masks].mean(0).argmax()))
        points = context.segments.take(each.members[:, 0]).segments
        points = points[torch.arange(len(each)), each.members[:, 1]].numpy()
        reach = np.linalg.norm(points - bank.centres[sphere], axis=1).max()
        assert reach == pytest.approx(bank.radii[sphere], rel=1e-4)
    assert sorted(map(list, colours.values())) == [[0], [1], [2]]


def test_only_training_images_shape_the_concepts(recipe, weights, tmp_path):
    banks = []
    for seed in (1, 2):
        write_toys(tmp_path / f"{seed}/train", 12)
        for split in ("val", "test"):
            write_toys(tmp_path / f"{seed}/{split}", 3, seed=seed + 10 * len(split))
        banks.append(discover(recipe, frozen(weights) | {"dataset.path": str(seed)})[0])
    np.testing.assert_array_equal(banks[0].centres, banks[1].centres)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"concepts.count": 50, "head.use": "cem"}, "only 6 clusters passed"),
        ({"filters.0.min_members": 999}, r"dropped every cluster \(6 by 'outliers'\)"),
        ({"clusterer": {"use": "hdbscan", "min_cluster_size": 500}}, "found no cluster"),
        ({"concepts.source": "annotated"}, "no concept annotations"),
    ],
)
def test_dead_ends_say_what_to_change(recipe, changes, message):
    with pytest.raises(AcemError, match=message):
        acem_core.run(recipe, changes)

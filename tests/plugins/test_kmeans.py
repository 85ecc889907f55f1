import numpy as np
import pytest
from sklearn import cluster
from sklearn.datasets import load_sample_image, make_blobs
from sklearn.feature_extraction.image import extract_patches_2d
from sklearn.metrics import adjusted_rand_score

from acem_plugins.clusterers.kmeans import KMeans


def inertia(points, numbers):
    groups = (points[numbers == each] for each in np.unique(numbers))
    return sum(len(group) * group.var(0).sum() for group in groups)


def test_clusters_of_many_wide_points_are_as_tight_as_scikit_learns():
    patches = extract_patches_2d(
        load_sample_image("china.jpg"), (8, 8), max_patches=3000, random_state=0
    )
    points = patches.reshape(len(patches), -1).astype(np.float32)
    ours = [inertia(points, KMeans().cluster(points, seed)) for seed in range(3)]
    plain = [cluster.KMeans(25, random_state=seed).fit(points).inertia_ for seed in range(3)]
    assert np.mean(ours) < 1.02 * np.mean(plain)


def test_very_many_clusters_are_nearly_as_tight():
    points = make_blobs(10_000, 16, centers=100, random_state=0)[0].astype(np.float32)
    plain = cluster.KMeans(1000, random_state=0).fit(points).inertia_
    assert inertia(points, KMeans().cluster(points, 0, 1000)) < 1.02 * plain


@pytest.mark.parametrize("offset", [0, 10_000])
def test_it_finds_known_groups_wherever_the_origin_lies(offset):
    points, groups = make_blobs([400] * 5 + [20], n_features=200, random_state=0)
    numbers = KMeans(k=6, restarts=3).cluster((points + offset).astype(np.float32), 0)
    assert adjusted_rand_score(groups, numbers) == 1


def test_many_equal_points_are_one_cluster():
    assert not KMeans().cluster(np.ones((2000, 200), np.float32), 0).any()

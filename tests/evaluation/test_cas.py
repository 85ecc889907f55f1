import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score, homogeneity_score

from acem_core.evaluation.cas import cas, homogeneity
from acem_core.evaluation.medoids import clusterings
from tests.benchmarks import plain

TRUTH = np.random.default_rng(0).random((300, 3)) < 1 / 6


@given(st.integers(0, 999), st.sampled_from([2, 16, 40]))
def test_the_clusters_are_those_of_plain_kmedoids(seed, width):
    points = np.random.default_rng(seed).normal(size=(120, width)).astype(np.float32)
    counts = [2, 3, 3, 17, 60, 119]
    for count, clusters in zip(counts, clusterings(points, counts), strict=True):
        assert adjusted_rand_score(plain.kmedoids(points, count), clusters) == 1


@given(st.integers(0, 999))
def test_scalars_take_a_shorter_way_to_the_same_clusters(seed):
    points = np.random.default_rng(seed).normal(size=(121, 1)).astype(np.float32)
    counts = [2, 9, 60, 120, 121]
    padded = clusterings(np.c_[points, np.zeros_like(points)], counts)
    for short, general in zip(clusterings(points, counts), padded, strict=True):
        assert adjusted_rand_score(short, general) == 1


@given(st.integers(0, 999))
def test_homogeneity_is_scikit_learns(seed):
    clusters = np.random.default_rng(seed).integers(0, 2 + seed % 90, len(TRUTH))
    expected = [homogeneity_score(column, clusters) for column in TRUTH.T]
    np.testing.assert_allclose(homogeneity(TRUTH, clusters), expected, atol=1e-9)


def test_cas_is_the_plain_procedures():
    points = np.random.default_rng(1).normal(size=(100, 3, 4)) + TRUTH[:100, :, None]
    assert cas(points, TRUTH[:100], np.arange(3))[0] == pytest.approx(
        plain.cas(points, TRUTH[:100])
    )


def test_exact_truth_scores_one_and_noise_scores_like_shuffled_labels():
    exact, shuffled = cas(TRUTH[..., None].astype(np.float32), TRUTH, np.arange(3))
    assert exact == pytest.approx(1)
    assert shuffled < 0.05
    noise, shuffled = cas(np.random.default_rng(1).normal(size=(300, 3, 16)), TRUTH, np.arange(3))
    assert 0.4 < noise < 0.65
    assert noise == pytest.approx(shuffled, abs=0.06)


def test_each_true_concept_is_judged_by_its_partner_and_constant_ones_are_left_out():
    reversed_truth = TRUTH[:, ::-1, None].astype(np.float32)
    truth = np.c_[TRUTH, np.zeros(300, bool)]
    assert cas(reversed_truth, truth, np.array([2, 1, 0, 0]))[0] == pytest.approx(1)
    assert cas(reversed_truth, truth, np.array([0, 1, 2, 0]))[0] < 0.4

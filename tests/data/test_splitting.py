import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from acem_core.api import Split, make_splits


def numbered(contents, labels):
    """Each image is its content's number, and its row rides along as a box."""
    images = [np.full((2, 2), content, np.uint16) for content in contents]
    return Split(images, np.array(labels), boxes=np.arange(len(labels)))


@given(st.lists(st.integers(3, 60), min_size=2, max_size=5), st.integers(0, 99))
def test_splits_are_stratified_and_seeded(sizes, seed):
    images = numbered(range(sum(sizes)), np.repeat(np.arange(len(sizes)), sizes))
    train, val, test = make_splits(images, seed=seed)
    assert sorted([*train.boxes, *val.boxes, *test.boxes]) == list(range(sum(sizes)))
    for split, share in ((val, 0.15), (test, 0.2)):
        assert np.bincount(split.labels).tolist() == [max(1, round(n * share)) for n in sizes]
    assert np.array_equal(make_splits(images, seed=seed)[2].boxes, test.boxes)


@given(
    st.lists(
        st.tuples(st.integers(0, 40), st.integers(0, 2), st.sampled_from(["", "", *"abcdefghij"])),
        min_size=1,
        max_size=60,
    ),
    st.integers(0, 99),
)
def test_copies_and_groups_stay_together_and_every_class_is_trained_on(rows, seed):
    contents, labels, groups = zip(*rows, strict=True)
    splits = make_splits(numbered(contents, labels), seed=seed, groups=groups)
    for keys in (contents, groups):
        sets = [{keys[row] for row in split.boxes} - {""} for split in splits]
        assert sum(map(len, sets)) == len(set.union(*sets))
    assert set(splits[0].labels) == set(labels)
    assert sum(map(len, splits)) == len(rows)


def test_stated_splits_are_kept_and_only_training_images_are_drawn_from():
    stated = ["train"] * 40 + ["test"] * 10
    train, val, test = make_splits(numbered(range(50), [0, 1] * 25), seed=0, stated=stated)
    assert (len(train), len(val), test.boxes.tolist()) == (34, 6, list(range(40, 50)))


def test_the_order_of_the_files_does_not_change_the_split():
    images = numbered(range(50), [0, 1] * 25)
    tests = (make_splits(x, seed=0)[2] for x in (images, images.take(np.arange(50)[::-1])))
    assert sorted(next(tests).boxes) == sorted(next(tests).boxes)

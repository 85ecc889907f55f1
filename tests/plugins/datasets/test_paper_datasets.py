import numpy as np
import pytest

from acem_plugins.datasets.cub import Cub
from acem_plugins.datasets.digits_add import DigitsAdd
from acem_plugins.datasets.mnist_add import MnistAdd
from tests.archives import write_cub, write_mnist
from tests.toys import real_data


@pytest.mark.parametrize("dataset", [DigitsAdd, lambda: MnistAdd(path=real_data("mnist"))])
def test_sums_follow_from_the_concepts_and_no_digit_is_in_two_splits(dataset):
    data = dataset().load()
    assert (len(data.classes), len(data.concept_names)) == (11, 12)
    digits = []
    for split in data.splits.values():
        assert np.array_equal(split.concepts @ np.tile(np.arange(6), 2), split.labels)
        digits.append({half.tobytes() for image in split.images for half in np.hsplit(image, 2)})
    assert sum(map(len, digits)) == len(set.union(*digits))


def test_mnist_is_downloaded_through_torchvision(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_data_path", lambda name: tmp_path / name)
    monkeypatch.setattr("torchvision.datasets.MNIST", lambda root, download: write_mnist(root))
    assert MnistAdd(train_pairs=5).load().train.images[0].shape == (28, 56)


def test_cub_keeps_the_official_split_and_scales_its_annotations(tmp_path):
    data = Cub(path=write_cub(tmp_path)).load()
    assert [len(split) for split in data.splits.values()] == [15, 3, 12]
    assert {path.stem for path in data.test.images} == set("6789")
    assert data.test.boxes[0].tolist() == [0.25, 0.25, 1, 0.75]
    assert data.part_names == ("back", "head", "wing", "leg")
    np.testing.assert_equal(data.test.parts[0, :, 0], [0.25, 0.5, 0.75, np.nan])


def test_cub_concepts_are_each_classs_majority_on_training_images(tmp_path):
    def vote(label, index, attribute):
        return {
            1: (int(index < 3), 4),  # A tie is present.
            4: (int(index < 2 or index > 5), 4),  # Test images have no vote.
            6: (1, 3) if index == 0 else (0, 1),  # Nor has "absent" where it was invisible.
        }.get(attribute, (0, 4))

    data = Cub(path=write_cub(tmp_path, vote) / "CUB_200_2011").load()
    assert data.concept_names[:4] == ("has::1", "has::4", "has::6", "has::7")
    assert data.test.concepts.shape == (12, 112)
    assert (data.test.concepts[:, :4] == [1, 0, 1, 0]).all()
    assert not data.concepts_per_image
    own = Cub(path=tmp_path, attributes="image").load()
    assert own.concepts_per_image
    assert (own.test.concepts[:, :4] == [0, 1, 0, 0]).all()


def test_cub50():
    data = Cub(path=real_data("cub50")).load()
    assert [len(split) for split in data.splits.values()] == [1200, 300, 1389]
    assert data.concept_names[1] == "has_bill_shape::hooked_seabird"
    assert data.test.concepts[data.test.labels == 0, 1].all()

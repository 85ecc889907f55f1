import shutil

import numpy as np
import pytest

import acem_core
from tests.toys import real_data


@pytest.mark.parametrize("size", [224, 168])
def test_ten_photos_a_class_give_concepts_that_new_photos_show(tmp_path, size):
    photos = {name: sorted(real_data(f"flowers/{name}").iterdir()) for name in ("roses", "tulips")}
    for name, files in photos.items():
        (tmp_path / "few" / name).mkdir(parents=True)
        for file in files[:10]:
            shutil.copy(file, tmp_path / "few" / name)
    changes = {"dataset.path": "few", "images.size": size, "tracking.enabled": False}
    model = acem_core.run("photos", changes | {"evaluation.sample": 0}).model
    assert model.module.weights().any(1).all()
    new = [(name, each) for name in photos for each in model.predict(photos[name][100:115])]
    assert np.mean([each.label == name for name, each in new]) >= 0.75
    assert np.mean([any(c.probability > 0.5 for c in each.concepts) for _, each in new]) >= 0.7

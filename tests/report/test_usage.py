from types import SimpleNamespace

import numpy as np

from acem_core.report.usage import PER_CLASS, Usage


def test_a_class_with_many_concepts_lists_those_that_its_images_show():
    count = PER_CLASS + 2
    test = {
        "weights": np.linspace(1.1, 1, count)[None],
        "probabilities": np.tile(np.arange(count) >= 2, (4, 1)),
        "labels": np.zeros(4, int),
        "predicted": np.zeros(4, int),
    }
    record = SimpleNamespace(classes=["dog"], concept_ids=range(count))
    (dog,) = Usage(SimpleNamespace(test=test, record=record)).classes()
    assert [concept["id"] for concept in dog["concepts"]] == list(range(2, count))
    assert dog["conceptCount"] == count

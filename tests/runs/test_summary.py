"""What a run tells its user in words."""

from dataclasses import replace

import pytest

import acem_core
from acem_core.model.concepts import Concepts
from acem_core.runs import remarks
from acem_core.runs.summary import summarise

SOUND = {
    "data/test": 500,
    "test/accuracy": 0.9,
    "test/balanced_accuracy": 0.9,
    "test/majority_accuracy": 0.5,
    "blackbox/accuracy": 0.9,
    "concepts/count": 10,
    "concepts/per_decision": 2,
    "concepts/area": 0.05,
    "trust/shuffled_accuracy": 0.2,
    "trust/chance_accuracy": 0.2,
    "trust/hard_accuracy": 0.88,
}


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("data/test", 20, "each counts 5%"),
        ("test/balanced_accuracy", 0.8, "worse on the rare classes"),
        ("test/balanced_accuracy", 0.97, "worse on the common classes"),
        ("test/majority_accuracy", 0.88, "commonest class would get 88.0%"),
        ("trust/hard_accuracy", 0.5, "leans on shades"),
        ("concepts/area", 0.89, "covers 89% of the image"),
        ("trust/shuffled_accuracy", 0.88, "do not trust"),
        ("concepts/count", 1, "1 concept,"),
    ],
)
def test_a_weakness_is_named_only_where_it_is_there(key, value, words):
    assert words not in " ".join(summarise(SOUND))
    assert words in " ".join(summarise(SOUND | {key: value}))


def test_a_control_says_that_it_is_one(recipe):
    run = acem_core.run(recipe, {"concepts.source": "random"})
    assert any("coin flips" in note for note in run.record.notes)


def test_remarks_follow_the_fitted_weights(toy_run):
    old, new = (acem_core.load(toy_run.folder) for _ in range(2))
    ids = old.concepts.ids
    assert not [
        *remarks.on_discovery(old),
        *remarks.on_count(old, len(ids)),
        *remarks.on_refit(old, new),
    ]
    assert f"made {len(ids)} concepts" in next(remarks.on_count(old, 1))

    new.module.weights()[0], new.module.weights()[:, 0] = 0, 0
    new = replace(new, concepts=Concepts((*ids[:-1], 99), {}, seen_in=old.concepts.seen_in))
    assert f"'{new.classes[0]}'" in next(remarks.on_discovery(new))
    added, idle = remarks.on_refit(old, new)
    assert added.endswith(": 99.")
    assert f"any more: {ids[0]}" in idle


def test_a_refit_names_the_concepts_that_faded(toy_run):
    old, new = (acem_core.load(toy_run.folder) for _ in range(2))
    old.concepts.seen_in, new.concepts.seen_in = (10, 10, 1), (5, 4, 0)
    (note,) = remarks.on_refit(old, new)
    assert f"under half as many test images: {old.concepts.ids[1]}." in note


def test_a_probability_that_rose_is_not_said_to_fall():
    said = summarise(SOUND | {"trust/deletion_drop": 0.3, "trust/deletion_control": -0.11})
    assert "lowers its probability by 0.30; blanking as much elsewhere raises" in said[-1]
    assert said[-1].endswith("by 0.11.")

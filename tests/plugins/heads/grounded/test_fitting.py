from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch

from acem_core.api import AcemError, Detection
from acem_core.features.erasure import Erasure
from acem_core.heads.task import Parent
from acem_plugins.heads.grounded import Grounded
from acem_plugins.heads.grounded.detectors import respond
from tests.plugins.heads.grounded.creatures import CODES, FIRST_PART, WIDTH, accuracy, flock, task

HEAD = Grounded(parts=3, salient=0.18, per_class=3, shared=1.0)
UNSEEN = flock(15, seed=2)


@pytest.fixture(scope="module")
def module():
    return HEAD.fit(task())


def present(module, unseen=UNSEEN):
    return (module.detect(unseen.features).probabilities > 0.5).numpy()


def columns(table):
    return sorted(column.tolist() for column in table.T)


def test_the_concepts_are_the_looks_that_classes_share(module):
    assert columns(present(module)) == columns(UNSEEN.examples.concepts)
    assert accuracy(module, UNSEEN) == 1


def test_each_concept_is_found_on_one_part_and_nowhere_else(module):
    regions = module.detect(UNSEEN.features).regions.numpy()
    for concept, images in enumerate(present(module).T):
        covered = UNSEEN.parts[images][regions[images, concept]]
        assert regions[images, concept].any(1).all()
        assert len(set(covered)) == 1
        assert covered[0] >= 0


def test_the_score_is_the_contributions_and_a_bias(module):
    detection, labels = module.detect(UNSEEN.features), torch.from_numpy(UNSEEN.examples.labels)
    total = module.contributions(detection, labels).sum(1) + module.bias[labels]
    torch.testing.assert_close(total, module.classify(detection)[range(len(labels)), labels])
    assert (module.weights() >= 0).all()
    assert (module.weights() > 0).sum(1).tolist() == [3] * 4


def test_another_images_concepts_give_that_images_class(module):
    detection = module.detect(UNSEEN.features)
    predicted = module.classify(detection, detection.probabilities.flip(0).round()).argmax(1)
    assert predicted.tolist() == UNSEEN.examples.labels[::-1].tolist()


def test_hiding_a_part_removes_its_concept_alone(module):
    features = UNSEEN.features
    hidden = torch.from_numpy(UNSEEN.parts == 0)
    bare = replace(features, segments=features.segments * ~hidden[..., None])
    detection = module.detect(features)
    on_part = (detection.regions & hidden[:, None]).any(2)
    expected = (detection.probabilities > 0.5) & ~on_part
    assert torch.equal(module.detect(bare).probabilities > 0.5, expected)


def test_an_image_without_segments_has_no_concepts(module):
    features = UNSEEN.features[:2]
    detection = module.detect(replace(features, areas=features.areas * 0))
    assert detection.probabilities.max() < 1e-6
    assert not detection.regions.any()
    assert module.classify(detection).isfinite().all()


def test_a_seed_gives_one_model_and_its_state_restores_it(module):
    restored = HEAD.build(module.shape)
    restored.load_state_dict(HEAD.fit(task()).state_dict())
    assert torch.equal(
        restored.detect(UNSEEN.features).logits, module.detect(UNSEEN.features).logits
    )


def test_the_concepts_recur_with_another_seed(module):
    assert columns(present(HEAD.fit(task(seed=1)))) == columns(present(module))


@pytest.mark.parametrize(("images", "concepts"), [(250, 1), (20, 3)])
def test_one_concept_a_class_is_chosen_when_enough_images_show_that_it_suffices(images, concepts):
    codes = [(0, 0, 0), (1, 1, 1)]
    module = Grounded(parts=3, salient=0.18).fit(task(images, codes))
    assert (module.weights() > 0).sum(1).max() == concepts
    assert accuracy(module, flock(15, codes, seed=2)) == 1


def test_more_are_chosen_when_no_single_part_tells_the_classes_apart():
    module = Grounded(parts=3, salient=0.18).fit(task())
    assert (module.weights() > 0).sum(1).min() >= 2
    assert accuracy(module, UNSEEN) == 1


def test_classes_that_are_combinations_of_looks_get_just_those_looks():
    codes = list(product((0, 1), repeat=3))
    module, unseen = Grounded(parts=3, salient=0.18).fit(task(codes=codes)), flock(8, codes, seed=2)
    assert columns(present(module, unseen)) == columns(unseen.examples.concepts)
    assert accuracy(module, unseen) == 1


@pytest.mark.parametrize("count", [7, 10])
def test_the_recipes_count_stops_the_merging(count):
    assert HEAD.fit(replace(task(), count=count)).shape.concepts == count


def test_a_class_of_three_images_beside_a_hundred_is_recognised():
    assert accuracy(HEAD.fit(task([100, 3, 20, 20])), UNSEEN) == 1


def test_a_mark_off_the_creature_becomes_a_concept_of_its_class():
    module, unseen = HEAD.fit(task(marked=[2])), flock(15, marked=[2], seed=2)
    detection = module.detect(unseen.features)
    (mark,) = detection.regions[unseen.examples.labels == 2, :, 0].all(0).nonzero()[:, 0]
    assert np.array_equal(present(module, unseen)[:, mark], unseen.examples.labels == 2)
    assert module.weights()[:, mark].nonzero().tolist() == [[2]]


def test_a_defect_in_one_segment_separates_otherwise_equal_classes():
    twins = [CODES[0]] * 2
    module = Grounded(parts=3, salient=0.18).fit(task(codes=twins, marked=[1]))
    assert accuracy(module, flock(15, twins, marked=[1], seed=2)) == 1
    assert module.shape.concepts <= 2


def test_parts_come_only_from_clusters_that_the_filters_kept():
    whole = task()
    shown = flock(20).parts
    kept = [(shown[tuple(cluster.members.T)] != 0).all() for cluster in whole.bank.clusters]
    bank = replace(whole.bank, concepts=np.arange(len(kept))).select(np.flatnonzero(kept))
    module = HEAD.model_copy(update={"parts": 2}).fit(replace(whole, bank=bank))
    best = respond(UNSEEN.features, module.parts.gate).argmax(2).numpy()
    assert columns(np.take_along_axis(UNSEEN.parts, best, 1)) == [[1] * 60, [2] * 60]


def test_a_refit_keeps_the_other_concepts_in_order_and_never_brings_one_back(module):
    first = HEAD.fit(replace(task(), parent=Parent(module, np.arange(1, 6))))
    second = HEAD.fit(replace(task(), parent=Parent(first, np.arange(1, 5))))
    assert np.array_equal(present(first), present(module)[:, 1:])
    assert np.array_equal(present(second), present(module)[:, 2:])
    assert accuracy(first, UNSEEN) == 1


def test_a_part_is_still_found_after_its_direction_is_erased(module):
    def erased(examples):
        nothing = torch.empty(0, WIDTH)
        erasure = Erasure(nothing, nothing, torch.eye(WIDTH)[[FIRST_PART]], nothing, torch.empty(0))
        return replace(examples, features=replace(examples.features, erasure=erasure))

    old = task()
    parent = Parent(module, np.arange(1, 6))
    child = HEAD.fit(replace(old, train=erased(old.train), val=erased(old.val), parent=parent))
    unseen = replace(UNSEEN, examples=erased(UNSEEN.examples))
    assert np.array_equal(present(child, unseen), present(module)[:, 1:])


@pytest.mark.parametrize("head", [Grounded(parts=0), Grounded(detectors="fixed")])
def test_the_banks_own_concepts_can_serve_as_detectors(head):
    assert accuracy(head.fit(task()), UNSEEN) >= 0.95


def test_fixed_detectors_fire_exactly_inside_the_spheres():
    fitted = task()
    module = Grounded(detectors="fixed").fit(fitted)
    inside = fitted.bank.reach(UNSEEN.features).amin(2) < 1
    assert np.array_equal(present(module), inside[:, module.chosen])


def test_annotated_concepts_keep_their_columns():
    module = Grounded().fit(replace(task(), bank=None))
    assert np.array_equal(present(module), UNSEEN.examples.concepts)
    truth = Detection(torch.from_numpy(UNSEEN.examples.concepts * 40.0 - 20))
    assert module.classify(truth).argmax(1).tolist() == UNSEEN.examples.labels.tolist()


def test_fixed_detectors_need_clusters():
    with pytest.raises(AcemError, match=r"head\.detectors=trained"):
        Grounded(detectors="fixed").fit(replace(task(), bank=None))

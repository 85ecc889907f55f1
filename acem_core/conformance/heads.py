"""Checks for heads."""

import numpy as np
import torch
from torch import Tensor

from acem_core.components.kinds import Head
from acem_core.conformance import examples
from acem_core.conformance.check import Check, require
from acem_core.features.batch import Features
from acem_core.heads.bottleneck import Bottleneck

IMAGES = 30


def _fit(head: Head) -> tuple[Bottleneck, Features]:
    """The fitted module, and features of images that it has not seen."""
    torch.manual_seed(0)
    module = head.fit(examples.task(head.reads, head.has_concepts)).eval()
    return module.requires_grad_(False), examples.sample(2).table.only(head.reads).take(
        np.arange(IMAGES)
    )


def _scores(module: Bottleneck, features: Features) -> Tensor:
    return module.classify(module.detect(features))


def learns_an_easy_task(head: Head) -> None:
    correct = _scores(*_fit(head)).argmax(1).numpy() == examples.sample(2).labels[:IMAGES]
    require(correct.mean() >= 0.9, f"It tells only {correct.mean():.0%} of three colours apart.")


def keeps_to_its_shape(head: Head) -> None:
    module, features = _fit(head)
    detection, count = module.detect(features), module.shape.concepts
    require(bool(count) == head.has_concepts, "Set `has_concepts = False` if it has none.")
    require(detection.logits.shape == (IMAGES, count), "`detect` gives (B, shape.concepts) logits.")
    require(module.classify(detection).shape == (IMAGES, 3), "`classify` gives (B, classes).")
    represented = module.represent(detection)
    fits = represented.ndim == 3 and represented.shape[:2] == (IMAGES, max(count, 1))
    require(fits, "`represent` gives (B, K, m), or (B, 1, m) without concepts.")
    if (regions := detection.regions) is not None:
        fits = regions.dtype == torch.bool and regions.shape == (IMAGES, count, 4)
        require(fits, "Regions are (B, K, S) bool.")


def judges_images_separately(head: Head) -> None:
    module, features = _fit(head)
    same = torch.allclose(_scores(module, features)[:2], _scores(module, features[:2]), atol=1e-3)
    require(same, "An image's scores must not depend on its batch.")


def rebuilds_from_its_state(head: Head) -> None:
    module, features = _fit(head)
    rebuilt = head.build(module.shape).eval()
    rebuilt.load_state_dict(module.state_dict())
    same = torch.allclose(_scores(module, features), _scores(rebuilt, features), atol=1e-4)
    require(same, "All that is fitted must be in the `state_dict`: register it as a buffer.")


def fits_the_same_twice(head: Head) -> None:
    require(torch.equal(_scores(*_fit(head)), _scores(*_fit(head))), "Seed with `task.seed`.")


def obeys_interventions(head: Head) -> None:
    module, features = _fit(head)
    detection = module.detect(features)
    untouched, off, on = (
        module.classify(detection, torch.full_like(detection.logits, value))
        for value in (torch.nan, 0.0, 1.0)
    )
    require(torch.allclose(untouched, module.classify(detection)), "NaN means: leave it as it is.")
    require(not head.has_concepts or not torch.allclose(off, on), "Interventions must take effect.")


def contributions_add_up(head: Head) -> None:
    module, features = _fit(head)
    if module.exact:
        detection, first = module.detect(features), torch.zeros(IMAGES, dtype=torch.int64)
        bias = module.classify(detection)[:, 0] - module.contributions(detection, first).sum(1)
        require(bias.std() < 1e-3, "With `exact`, score less contributions is one constant bias.")


HEAD: list[Check] = [
    learns_an_easy_task,
    keeps_to_its_shape,
    judges_images_separately,
    rebuilds_from_its_state,
    fits_the_same_twice,
    obeys_interventions,
    contributions_add_up,
]

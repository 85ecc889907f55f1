from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.kernel_ridge import KernelRidge
from torch.nn.functional import normalize

from acem_plugins.heads.grounded import Grounded, prototypes
from acem_plugins.heads.grounded.appearance import fit_appearance
from acem_plugins.heads.grounded.detectors import whiten
from acem_plugins.heads.grounded.prototypes import SHRINKAGES, Seen, averaged, corrected
from tests.plugins.heads.grounded.creatures import flock, task


def opposites(count, seed=0):
    """Two classes of one part. Each has two opposite looks, so its mean says nothing."""
    generator = torch.Generator().manual_seed(seed)
    labels = torch.arange(count) % 2
    signs = torch.arange(count) // 2 % 2 * 2 - 1
    vectors, whole = 0.1 * torch.randn(2, count, 8, generator=generator) + torch.eye(8)[labels]
    presence = 0.5 + torch.rand(count, 1, generator=generator) / 2
    return Seen(normalize(vectors * signs[:, None])[:, None], presence, labels, whole)


def test_the_corrections_are_kernel_ridge_regression():
    seen, unseen = opposites(40), opposites(10, seed=1).vectors
    plain, taught = (fit(seen, 2, SHRINKAGES[0]) for fit in (averaged, corrected))
    residuals = prototypes._targets(seen, 2, np.arange(40)) - plain.resemblance(seen.vectors)[:, 0]
    known, new = (whiten(each, plain.whitening)[:, 0] for each in (seen.vectors, unseen))
    ridge = KernelRidge(prototypes.RIDGE, kernel="rbf", gamma=0.5)
    ridge.fit(known.numpy(), residuals.numpy(), seen.presence[:, 0].numpy())
    added = (taught.resemblance(unseen) - plain.resemblance(unseen))[:, 0]
    np.testing.assert_allclose(added, ridge.predict(new.numpy()), atol=1e-4)


def test_examples_tell_apart_what_means_cannot(monkeypatch):
    monkeypatch.setattr("acem_plugins.heads.grounded.varieties.MOST_A_CLASS", 1)
    seen, unseen = opposites(80), opposites(100, seed=1)
    plain = averaged(seen, 2, SHRINKAGES[0]).resemblance(unseen.vectors)
    looks = fit_appearance(seen, torch.arange(80), 2).looks(unseen)
    assert (plain[:, 0].argmax(1) == unseen.labels).float().mean() < 0.7
    assert torch.equal(looks[:, 0].argmax(1), unseen.labels)


def test_the_examples_are_bounded(monkeypatch):
    monkeypatch.setattr(prototypes, "MOST_EXAMPLES", 12)
    assert corrected(opposites(40), 2, SHRINKAGES[0]).examples.shape == (1, 12, 8)


def test_a_detector_never_reads_the_whole_images_vector():
    module, features = Grounded(parts=3, salient=0.18).fit(task()), flock(3, seed=2).features
    blind = replace(features, whole=torch.empty(0), salience=torch.empty(0))
    assert torch.equal(module.detect(blind).logits, module.detect(features).logits)


@pytest.mark.parametrize(("version", "lacks"), [(1, ["examples", "corrections"]), (2, [])])
def test_parts_saved_by_earlier_versions_detect_as_before(monkeypatch, version, lacks):
    monkeypatch.setattr("acem_plugins.heads.grounded.appearance.corrected", averaged)
    head, features = Grounded(parts=3, salient=0.18), flock(3, seed=2).features
    module = head.fit(task())
    state = module.state_dict()
    for name in [*lacks, "owners", "members"]:
        del state[f"parts.{name}"]
    restored = head.build(module.shape)
    restored.load_state_dict(Grounded.upgrade(version, {}, state)[1])
    assert torch.equal(restored.detect(features).logits, module.detect(features).logits)

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import acem_core
from acem_core import AcemError
from acem_core.api import load_recipe
from acem_core.components.registry import installed
from acem_core.runs.workspace import Workspace
from acem_core.storage.cache import Cache
from tests import archives, toys


def figures(run):
    return {
        k: v for k, v in run.metrics.items() if not k.startswith("time/") and k != "data/embedded"
    }


def test_the_run_folder(toy_run):
    files = {path.name for path in toy_run.folder.iterdir()}
    assert files >= {"recipe.yaml", "metrics.json", "model", "report.html"}
    assert load_recipe(toy_run.folder / "recipe.yaml").filled() == toy_run.record.recipe
    metrics = toy_run.metrics
    assert [metrics[f"data/{split}"] for split in ("train", "val", "test")] == [78, 18, 24]
    assert metrics["test/majority_accuracy"] == 8 / 24
    assert metrics["test/accuracy"] == metrics["blackbox/accuracy"] == 1
    assert metrics["trust/shuffled_accuracy"] < 0.6
    assert metrics["trust/deletion_drop"] > 0.5 > metrics["trust/deletion_control"]
    assert "test/cas" not in metrics


@pytest.mark.parametrize("head", ["cem", "grounded"])
def test_the_same_seed_gives_the_same_model_and_another_does_not(recipe, head, monkeypatch):
    runs = []
    for cache, seed in (("a", 0), ("b", 0), ("b", 1)):
        monkeypatch.setenv("ACEM_CACHE_DIR", cache)
        runs.append(acem_core.run(recipe, {"head.use": head, "seed": seed}))
    first, again, other = ((r.folder / "model/weights.safetensors").read_bytes() for r in runs)
    assert first == again != other
    assert figures(runs[0]) == figures(runs[1])


def test_another_head_seed_or_split_embeds_no_image_again(recipe, weights, empty_cache):
    changes = [{"head.use": "blackbox"}, {"head.use": "cem"}, {"seed": 1}, {"dataset.seed": 1}]
    runs = [acem_core.run(recipe, toys.frozen(weights) | each) for each in changes]
    assert [run.metrics["data/embedded"] for run in runs] == [120, 0, 0, 0]


def built_ins():
    entries = [e for e in installed().components if e.distribution == "acem-core"]
    return [(entry.value.kind, entry.name) for entry in entries]


@pytest.mark.parametrize(("kind", "name"), built_ins())
def test_every_built_in_runs_and_its_model_predicts_the_same(kind, name, recipe, request, tmp_path):
    options, changes = toys.working_options(kind, name, request, tmp_path), {}
    if name == "classifier":
        own = toys.write_weights(tmp_path / "own.safetensors", classes=3)
        changes = toys.frozen(own) | {"blackbox.use": name}
    if kind in ("space", "encoder"):
        changes = {"head.use": "cem", "training.epochs": 2}
    if kind == "filter":
        changes = {"clusterer.k": 4, "concepts.count": "auto", "segmenter.use": "grid"}
        changes["head.use"] = "cem"
    chosen = {"use": name, **options}
    run = acem_core.run(
        recipe, changes | ({"filters": [chosen]} if kind == "filter" else {kind: chosen})
    )
    images = [run.test_image(row) for row in range(len(run.test["labels"]))]
    predictions = acem_core.load(run.folder / "model").predict(images)
    np.testing.assert_allclose(
        [p.probability for p in predictions], run.test["confidence"], atol=0.01
    )


def test_cub_gets_its_region_and_alignment_measures(recipe, tmp_path):
    dataset = {"use": "cub", "path": archives.write_cub(tmp_path / "cub")}
    metrics = acem_core.run(recipe, {"dataset": dataset, "training.epochs": 20}).metrics
    assert {"concepts/in_box", "clusters/in_box", "test/cas", "test/cas_shuffled"} <= set(metrics)
    assert "intervene/full_accuracy" not in metrics  # Its concepts would give the class away.


def test_a_pretrained_encoder_can_be_fine_tuned(recipe, weights):
    changes = toys.frozen(weights) | {"head.use": "cem", "encoder.frozen": False}
    model = acem_core.run(recipe, changes | {"training.epochs": 2}).model
    backbones = model.classifier.backbones
    tuned, space = (
        next(each.network.parameters()) for each in (backbones.image, backbones.segments)
    )
    assert 0 < (tuned - space).abs().max() < 0.1


def test_your_own_classifier_is_the_black_box(recipe, tmp_path):
    import timm

    own = toys.write_weights(tmp_path / "own.safetensors", classes=3)
    order = ["rose", "berry", "leaf"]
    run = acem_core.run(
        recipe,
        toys.frozen(own, mean=[0, 0, 0], std=[0.01] * 3)
        | {"blackbox": {"use": "classifier", "classes": order}},
    )
    network = timm.create_model("test_resnet", num_classes=3, checkpoint_path=own).eval()
    pixels = np.stack([Image.open(path) for path, _ in run.record.test_files])
    expected = network(torch.tensor(pixels).permute(0, 3, 1, 2) / 2.55).argmax(1)
    assert [run.record.classes[n] for n in run.test["blackbox"]] == [order[n] for n in expected]


def test_a_classifier_with_outputs_in_another_order_is_noticed(recipe, toy_folder, tmp_path):
    import timm
    from safetensors.torch import save_file
    from sklearn.linear_model import LogisticRegression

    order, files = ["rose", "berry", "leaf"], sorted(toy_folder.glob("*/*.png"))
    own = toys.write_weights(tmp_path / "own.safetensors", classes=3)
    network = timm.create_model("test_resnet", num_classes=3, checkpoint_path=own).eval()
    pixels = torch.tensor(np.stack([Image.open(file) for file in files])).permute(0, 3, 1, 2)
    vectors = network.forward_head(network.forward_features(pixels / 2.55), pre_logits=True)
    labels = [order.index(file.parent.name) for file in files]
    probe = LogisticRegression(max_iter=1000).fit(vectors.detach(), labels)
    last = {"fc.weight": probe.coef_, "fc.bias": probe.intercept_}
    last = {name: torch.tensor(array).float().contiguous() for name, array in last.items()}
    save_file(network.state_dict() | last, own)
    changes = toys.frozen(own, mean=[0, 0, 0], std=[0.01] * 3) | {"blackbox.use": "classifier"}
    with pytest.raises(AcemError, match="as rose, berry, leaf"):
        acem_core.run(recipe, changes)


@pytest.mark.parametrize("head", ["grounded", "cem", "cbm"])
def test_a_model_trained_on_any_device_predicts_on_the_cpu(recipe, toy_folder, head, device):
    compute = {"device": device, "precision": "auto"}
    run = acem_core.run(recipe, {"compute": compute, "head.use": head, "training.epochs": 40})
    assert run.metrics["test/accuracy"] > 0.9
    assert (
        acem_core.load(run.folder, device="cpu").predict(toy_folder / "rose/001.png")[0].label
        == "rose"
    )


def test_a_finished_folder_is_never_overwritten(toy_run, recipe):
    copy = shutil.copytree(toy_run.folder, Path("run"))
    with pytest.raises(AcemError, match="never overwritten"):
        acem_core.run(recipe, {"seed": 1}, out=copy)
    assert (copy / "metrics.json").read_bytes() == (toy_run.folder / "metrics.json").read_bytes()


def test_discovery_leaves_torch_all_its_threads(recipe, empty_cache):
    own = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        before = torch.__config__.parallel_info()
        with Cache() as cache:
            assert len(Workspace(load_recipe(recipe), cache).discovery.bank)
        assert torch.__config__.parallel_info() == before
    finally:
        torch.set_num_threads(own)

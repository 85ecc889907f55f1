import numpy as np
import pytest
import timm
import torch
import torchvision
from torch import nn

from acem_core import AcemError
from acem_core.api import Activations, Network, NetworkContext
from acem_core.features.extractor import Extractor
from acem_core.features.preparation import Preparer
from acem_core.features.runtime import Runtime
from acem_plugins.networks.folding import fold_batch_norm
from acem_plugins.networks.googlenet import _OnBits
from acem_plugins.networks.tapped import swap_layers
from acem_plugins.segmenters.slic import Slic
from acem_plugins.spaces.pretrained import GoogLeNetSpace, TimmSpace, TorchvisionSpace
from tests.benchmarks import plain
from tests.toys import acem, write_weights

SIZE = (64, 64)
IMAGES = torch.rand(2, 3, *SIZE, generator=torch.Generator().manual_seed(0))
MEAN, STD = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]


def build(space, size=SIZE):
    return space.build(NetworkContext(size, blackbox=None)).eval()


def extractor(network, dtype=torch.float32, device="cpu", **options):
    runtime = Runtime(torch.device(device), dtype, 1, "threads")
    return Extractor(
        Preparer((224, 224), Slic(size=None, iterations=10)), runtime, network, **options
    )


def error(actual, expected):
    return np.linalg.norm(np.float32(actual) - expected) / np.linalg.norm(np.float32(expected))


@pytest.fixture(scope="module")
def photo():
    from sklearn.datasets import load_sample_image

    return load_sample_image("china.jpg")[100:324, 100:324].copy()


@pytest.mark.parametrize("layer", ["inception3a", "inception4c", "inception5b"])
def test_googlenet_matches_torchvisions_own_forward_pass(googlenet, layer):
    model, path = googlenet
    seen, images = [], torch.rand(4, 3, 224, 224, generator=torch.Generator().manual_seed(0))
    with (
        model.get_submodule(layer).register_forward_hook(lambda *call: seen.append(call[2])),
        torch.no_grad(),
    ):
        model((images - MEAN) / STD)
        network = build(GoogLeNetSpace(weights=path, layer=layer))
        assert error(extractor(network).fast(images).map, seen[0].numpy()) < 1e-4


@pytest.mark.parametrize("size", [(224, 224), (97, 131)])
def test_googlenets_map_in_bfloat16_is_torchvisions(without_amx, googlenet, size):
    network = build(GoogLeNetSpace(weights=googlenet[1], layer="inception3a"))
    images = torch.rand(2, 3, *size, generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        half = extractor(network, torch.bfloat16).fast(images.bfloat16()).map.float()
        assert error(half, network(images).map.numpy()) < 0.03


def test_crop_gives_the_features_of_the_plain_ace_procedure(googlenet, photo):
    model, path = googlenet
    masks = np.stack(plain.ace_masks(photo))[::16]
    expected = np.stack([plain.inception4c(model, plain.ace_patch(photo, m)) for m in masks])
    crop = extractor(build(GoogLeNetSpace(weights=path)), patch_size=(224, 224))
    prepared = crop.prepare([photo])
    prepared.masks[0] = masks
    assert error(crop.embed(prepared)["segments"][0], expected) < 1e-3


def test_slic_gives_the_masks_of_the_plain_ace_procedure(photo):
    ours, expected = Slic(size=None, iterations=10).segment(photo), np.stack(plain.ace_masks(photo))
    assert ours.shape == expected.shape
    assert (ours & expected).sum() / (ours | expected).sum() > 0.99


@pytest.mark.parametrize("kind", ["test_resnet", "test_vit", "googlenet"])
def test_bfloat16_stays_close_to_float32(tmp_path, googlenet, photo, device, kind):
    if kind == "googlenet":
        network = build(GoogLeNetSpace(weights=googlenet[1]))
    else:
        network = build(
            TimmSpace(model=kind, weights=write_weights(tmp_path / "w.safetensors", kind))
        )
    half = extractor(network, torch.bfloat16, device)([photo])["segments"]
    assert 0 < error(half, extractor(network)([photo])["segments"]) < 0.03
    assert next(network.parameters()).dtype == torch.float32


@pytest.mark.parametrize(
    ("model", "layer"), [("test_vit", None), ("test_vit", "blocks.2"), ("test_resnet", "layer3")]
)
def test_your_own_timm_classifier_keeps_its_logits(tmp_path, model, layer):
    size = {"img_size": SIZE} if "vit" in model else {}
    path = write_weights(tmp_path / "own.safetensors", model, classes=7, **size)
    reference = timm.create_model(model, num_classes=7, checkpoint_path=path, **size).eval()
    space = TimmSpace(model=model, weights=path, layer=layer, mean=(0.1, 0.2, 0.3), std=(2, 2, 2))
    with torch.no_grad():
        features, _, logits = build(space)(IMAGES)
        expected = reference((IMAGES - torch.tensor([0.1, 0.2, 0.3])[:, None, None]) / 2)
    torch.testing.assert_close(logits, expected)
    assert features.shape[2:] == (4, 4)


def test_your_own_torchvision_classifier_from_a_training_checkpoint():
    model = torchvision.models.resnet18(num_classes=4).eval()
    torch.save({"epoch": 3, "state_dict": nn.DataParallel(model).state_dict()}, "own.pt")
    with torch.no_grad():
        features, _, logits = build(TorchvisionSpace(weights="own.pt"))(IMAGES)
        torch.testing.assert_close(logits, model((IMAGES - MEAN) / STD))
    assert features.shape == (2, 512, 2, 2)


def test_a_wrong_layer_lists_the_right_ones(weights):
    with pytest.raises(AcemError, match=r"no layer 'stage4'.*layer1, .*layer4"):
        build(TimmSpace(model="test_resnet", weights=weights, layer="stage4"))


def test_weights_are_loaded_strictly_and_never_unpickled(weights):
    from safetensors.torch import load_file

    state = load_file(weights)
    del state["layer1.0.conv1.weight"]
    torch.save(state, "partial.pt")
    with pytest.raises(AcemError, match=r"do not fit 'test_resnet'.*layer1.0.conv1.weight"):
        build(TimmSpace(model="test_resnet", weights="partial.pt"))
    torch.save(nn.Linear(1, 1), "pickled.pt")
    with pytest.raises(AcemError, match="Pickled models are never loaded"):
        build(TimmSpace(model="test_resnet", weights="pickled.pt"))


def test_weights_that_cannot_be_fetched_say_how_to_supply_them(toy_folder, tmp_path):
    env = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "hub")}
    result = acem("run", "photos", f"dataset.path={toy_folder}", "tracking.enabled=false", env=env)
    assert result.returncode == 2
    assert "space.weights=FILE" in result.stderr
    assert "Traceback" not in result.stderr


def test_folding_is_undone_where_it_would_change_the_output():
    class Shortcut(Network):
        def __init__(self):
            super().__init__()
            self.conv, self.norm = nn.Conv2d(3, 4, 1), nn.BatchNorm2d(4)
            self.norm.running_mean += 1

        def forward(self, images):
            raw = self.conv(images)
            return Activations(self.norm(raw) + raw, raw.mean((2, 3)))

    network = Shortcut().eval()
    before = network(IMAGES).map
    fold_batch_norm(network, SIZE)
    torch.testing.assert_close(network(IMAGES).map, before)


def test_comparing_bfloat16_as_bits_changes_nothing():
    maps = torch.randn(2, 8, 15, 15, generator=torch.Generator().manual_seed(0)).bfloat16() - 1
    pool = torch.nn.MaxPool2d(3, 2, ceil_mode=True)
    expected, quick = pool(maps).relu(), _OnBits(pool, nn.ReLU(inplace=True))
    swap_layers(quick)
    with torch.no_grad():
        assert torch.equal(quick(maps), expected)
    assert 0 < expected.count_nonzero() < expected.numel()

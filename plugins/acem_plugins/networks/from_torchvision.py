"""torchvision's models, GoogLeNet among them."""

from pathlib import Path
from typing import Any

from torch import Tensor, nn
from torchvision import models

from acem_core.api import AcemError, Network, NetworkContext, nearest
from acem_plugins.networks.googlenet import GoogLeNet
from acem_plugins.networks.options import GoogLeNetBackbone, TorchvisionBackbone
from acem_plugins.networks.tapped import TappedNetwork
from acem_plugins.networks.weights import fetching, fitting, own_weights

IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_INCEPTIONS = {"googlenet": "aux1", "inception_v3": "AuxLogits"}
"""These are built differently with and without pretrained weights; by their auxiliary heads."""


def build(options: TorchvisionBackbone, context: NetworkContext) -> Network:
    if options.model not in (names := models.list_models(models)):
        raise AcemError(
            f"torchvision has no model '{options.model}'. {nearest(options.model, names)}"
        )
    model = _load(options.model, options.weights, context)
    if isinstance(model, models.SwinTransformer):
        model.output_fmt = "NHWC" if options.layer not in (None, "permute") else "NCHW"
    return TappedNetwork(
        model,
        options.layer or _last_map(model),
        options.mean or IMAGENET[0],
        options.std or IMAGENET[1],
        classifies=options.weights is not None,
        by_name=options.weights is None,
    )


def build_googlenet(options: GoogLeNetBackbone, context: NetworkContext) -> Network:
    model = _load("googlenet", options.weights, context)
    model.aux_logits, model.aux1, model.aux2 = False, None, None
    # The weights expect RGB in [-1, 1]. torchvision gets there from ImageNet's normalisation with
    # `transform_input`; going straight there gives the same.
    model.transform_input = False
    half = (0.5, 0.5, 0.5)
    by_name = options.weights is None
    return GoogLeNet(model, options.layer, half, half, classifies=False, by_name=by_name)


def _load(name: str, path: Path | None, context: NetworkContext) -> Any:
    state: dict[str, Tensor] | None = own_weights(path, context)
    if state is None:
        pretrained = models.get_model_weights(name).DEFAULT
        with fetching(name, pretrained.url):
            state = pretrained.get_state_dict(progress=True, check_hash=True, weights_only=True)
    arguments: dict[str, Any] = {}
    if name in _INCEPTIONS:
        auxiliary = any(key.startswith(_INCEPTIONS[name]) for key in state)
        arguments = {"aux_logits": auxiliary, "transform_input": True, "init_weights": False}
    model = models.get_model(name, **arguments)
    # Fine-tuning replaces the last layer with one for the user's classes.
    last, layer = [
        (n, m) for n, m in model.named_modules() if isinstance(m, nn.Linear | nn.Conv2d)
    ][-1]
    with fitting(path, name):
        classes = len(state[f"{last}.weight"])
        if isinstance(layer, nn.Linear):
            model.set_submodule(last, nn.Linear(layer.in_features, classes))
        else:
            model.set_submodule(last, nn.Conv2d(layer.in_channels, classes, 1))
        model.load_state_dict(state)
    return model


def _last_map(model: nn.Module) -> str:
    children = [name for name, _ in model.named_children()]
    for follower in ("avgpool", "classifier", "fc", "heads"):
        if follower in children:
            return children[children.index(follower) - 1]
    return children[-2]

"""timm's models."""

from typing import Any

import timm
import torch
from huggingface_hub import try_to_load_from_cache
from torch import Tensor
from torch.nn.functional import interpolate

from acem_core.api import AcemError, Activations, Network, NetworkContext, Size, nearest
from acem_plugins.networks.attention import quick_attention
from acem_plugins.networks.options import TimmBackbone
from acem_plugins.networks.tapped import TappedNetwork
from acem_plugins.networks.weights import fetching, fitting, own_weights


class TimmNetwork(TappedNetwork):
    input_size: Size | None = None
    """What a transformer needs, where the working size is no multiple of its patches."""

    def forward(self, images: Tensor) -> Activations:
        if self.input_size and images.shape[2:] != self.input_size:
            images = interpolate(images, self.input_size, mode="bilinear")
        with quick_attention(images):
            if self.layer is not None:
                return super().forward(images)
            features = self.model.forward_features(self.normalised(images))
        vector = self.model.forward_head(features, pre_logits=True)
        logits = self.model.forward_head(features) if self.classifies else None
        return Activations(self.arrange(features, images)[0], vector, logits)


def build(options: TimmBackbone, context: NetworkContext) -> Network:
    config = _config(options.model)
    size = _input_size(options.model, context.size) if config.fixed_input_size else None
    arguments: dict[str, Any] = {"img_size": size} if size else {}
    state = own_weights(options.weights, context)
    if state is None:
        model = _pretrained(options.model, config, arguments)
    else:
        last = config.classifier if isinstance(config.classifier, str) else config.classifier[0]
        classes = len(state.get(f"{last}.weight", ()))
        # Through timm's loader, which resamples a transformer's position embedding to our size.
        overlay = {"state_dict": state, "num_classes": classes, "custom_load": False}
        with fitting(options.weights, options.model):
            model = timm.create_model(
                options.model,
                True,
                pretrained_cfg_overlay=overlay,
                num_classes=classes,
                **arguments,
            )
        model.pretrained_cfg.pop("state_dict", None)
    network = TimmNetwork(
        model,
        options.layer,
        options.mean or config.mean,
        options.std or config.std,
        classifies=model.num_classes > 0,
        by_name=options.weights is None,
    )
    network.input_size = size
    return network


def _config(name: str) -> Any:
    try:
        config = timm.models.get_pretrained_cfg(name)
    except RuntimeError:
        config = None
    if config is None:
        hint = nearest(name, {*timm.list_pretrained(), *timm.list_models()})
        hint = hint if hint.endswith("?") else "`timm.list_pretrained()` lists them."
        raise AcemError(f"timm has no model '{name}'. {hint}")
    return config


def _input_size(name: str, size: Size) -> Size:
    with torch.device("meta"):
        embedding = getattr(timm.create_model(name), "patch_embed", None)
    patch = getattr(embedding, "patch_size", (1, 1))[0]
    return max(1, round(size[0] / patch)) * patch, max(1, round(size[1] / patch)) * patch


def _pretrained(name: str, config: Any, arguments: dict[str, Any]) -> Any:
    if not config.has_weights:
        raise AcemError(f"timm has no pretrained weights for '{name}'. Set `weights` to a file.")
    # Weights that are already here need no request to the hub.
    cached = config.hf_hub_id and try_to_load_from_cache(config.hf_hub_id, "model.safetensors")
    overlay = {"file": cached, "custom_load": False} if isinstance(cached, str) else None
    with fetching(
        name, f"https://huggingface.co/{config.hf_hub_id}" if config.hf_hub_id else config.url
    ):
        return timm.create_model(
            name, True, pretrained_cfg_overlay=overlay, num_classes=0, **arguments
        )

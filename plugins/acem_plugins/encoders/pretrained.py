"""Encoders that were trained beforehand."""

from acem_core.api import Encoder
from acem_plugins.networks.options import GoogLeNetBackbone, TimmBackbone, TorchvisionBackbone


class GoogLeNetEncoder(GoogLeNetBackbone, Encoder):
    """GoogLeNet trained on ImageNet."""

    name = "googlenet"


class TimmEncoder(TimmBackbone, Encoder):
    """Any timm model, pretrained or your own."""

    name = "timm"


class TorchvisionEncoder(TorchvisionBackbone, Encoder):
    """Any torchvision classifier, pretrained or your own."""

    name = "torchvision"

"""Activation spaces of networks that were trained beforehand."""

from acem_core.api import Space
from acem_plugins.networks.options import GoogLeNetBackbone, TimmBackbone, TorchvisionBackbone


class GoogLeNetSpace(GoogLeNetBackbone, Space):
    """GoogLeNet trained on ImageNet, as in ACE and the paper."""

    name = "googlenet"


class TimmSpace(TimmBackbone, Space):
    """Any timm model, pretrained or your own."""

    name = "timm"


class TorchvisionSpace(TorchvisionBackbone, Space):
    """Any torchvision classifier, pretrained or your own."""

    name = "torchvision"

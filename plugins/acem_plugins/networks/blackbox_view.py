"""The trained black box as an activation space."""

from torch import Tensor

from acem_core.api import Activations, BlackBox, Network, Size


class BlackBoxView(Network):
    """Its map is the encoder's last; its vector is what the black box's predictor reads."""

    by_name = True

    def __init__(self, blackbox: BlackBox) -> None:
        super().__init__()
        self.blackbox = blackbox

    def forward(self, images: Tensor) -> Activations:
        activations = self.blackbox.encoder(images)
        bottleneck = self.blackbox.head.represent(self.blackbox.detect(activations))
        return Activations(activations.map, bottleneck.flatten(1))

    def speed_up(self, size: Size) -> None:
        self.blackbox.speed_up(size)

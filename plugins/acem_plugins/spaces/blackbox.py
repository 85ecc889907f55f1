"""The paper's black-box activation space."""

from __future__ import annotations

from typing import TYPE_CHECKING

from acem_core.api import Space

if TYPE_CHECKING:
    from acem_core.api import Network, NetworkContext


class BlackBoxSpace(Space):
    """The recipe's own black box, trained on the class labels.

    `pooled` reads its encoder's last feature map, and `crop` its bottleneck.
    """

    name = "blackbox"

    def build(self, context: NetworkContext) -> Network:
        from acem_plugins.networks.blackbox_view import BlackBoxView

        return BlackBoxView(context.blackbox())

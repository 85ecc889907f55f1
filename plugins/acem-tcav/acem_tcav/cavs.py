"""Concept activation vectors against many random sets at once."""

import torch
from torch import Tensor
from torch.nn.functional import normalize


class CavFitter:
    """Ridge classifiers, solved in closed form over the examples, which are far fewer than the
    features. The penalty is the examples' mean squared distance from their mean."""

    def __init__(self, negatives: Tensor) -> None:
        """From (R, n, F) activations of random examples."""
        self.origin = negatives.mean((0, 1))
        self.negatives = negatives - self.origin
        self.gram = self.negatives @ self.negatives.mT

    def __call__(self, positives: Tensor) -> Tensor:
        """(R, F) unit vectors towards (p, F) positives, or towards (R, p, F) sets of them."""
        positives = positives - self.origin
        sets, n, _ = self.negatives.shape
        p = positives.shape[-2]
        across = self.negatives @ positives.mT
        own = (positives @ positives.mT).expand(sets, p, p)
        gram = torch.cat([torch.cat([own, across.mT], 2), torch.cat([across, self.gram], 2)], 1)
        gram = gram - gram.mean(1, True) - gram.mean(2, True) + gram.mean((1, 2), True)
        diagonal = gram.diagonal(dim1=1, dim2=2)
        diagonal += diagonal.mean(1, True) + 1e-12
        targets = torch.cat([torch.ones(p), -torch.ones(n)]).to(gram)
        # The targets sum to zero and so do the weights, so the examples need no centring below.
        weights = torch.linalg.solve(gram, (targets - targets.mean()).expand(sets, -1))[:, None]
        return normalize((weights[..., :p] @ positives + weights[..., p:] @ self.negatives)[:, 0])

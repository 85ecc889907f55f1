"""The two ways of scoring a class's clusters. Each gives (clusters, R) scores, one for each random
set, and the (R,) scores of random concepts."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from acem_core.api import Cluster, FilterContext, Floats, Ints, Pixels, pool
from acem_tcav.cavs import CavFitter
from acem_tcav.filter import Tcav
from acem_tcav.layers import as_map, inner_layer

BATCH = 8
RANDOM_IMAGES = 48
"""The images that `region` draws its random segments from."""


class _Scorer:
    def __init__(self, options: Tcav, context: FilterContext) -> None:
        self.options, self.context, self.blackbox = options, context, context.blackbox()
        self.layer = options.layer or inner_layer(self.blackbox, context.size)
        self.generator = np.random.default_rng(context.seed)

    def draw(self, count: int) -> Ints:
        """(R, examples) positions below `count`."""
        return self.generator.integers(
            count, size=(self.options.counterparts, self.options.examples)
        )

    def examples(self, cluster: Cluster) -> Ints:
        return self.generator.permutation(cluster.members)[: self.options.examples]

    def sensitivities(self, rows: Ints) -> tuple[Tensor, Tensor]:
        """The layer's output, and the direction in which each image's own class gains."""
        labels = torch.from_numpy(self.context.labels[rows])
        output, gradient = self.blackbox.gradients(self.context.pixels(rows), labels, self.layer)
        # A confident image has a tiny gradient, but should count as much as any other.
        gain = -normalize(gradient.flatten(1), eps=1e-30).view(gradient.shape)
        return output.cpu(), gain.cpu()


class RegionScorer(_Scorer):
    """A concept's score is the share of its segments at which the derivative along its CAV is
    larger in size than is typical for random segments of the class along theirs."""

    def __init__(self, options: Tcav, context: FilterContext) -> None:
        super().__init__(options, context)
        rows = self.generator.permutation(np.concatenate(context.discovery_rows))[:RANDOM_IMAGES]
        _, random, _ = self._segments(rows)
        self.scale = random.std(0).nan_to_num(1).clamp(min=1e-3 * float(random.std()) + 1e-12)
        self.fit = CavFitter(random[self.draw(len(random))] / self.scale)

    def score(self, label: int, clusters: list[Cluster]) -> tuple[Floats, Floats]:
        members, activations, gradients = self._segments(self.context.discovery_rows[label])
        place = {tuple(member): index for index, member in enumerate(members.tolist())}

        def derivatives(chosen: Ints) -> Tensor:
            cavs = normalize(self.fit(activations[chosen] / self.scale) / self.scale)
            return (gradients[chosen] @ cavs[..., None])[..., 0].abs()

        random = derivatives(self.draw(len(members)))
        chosen = (np.array([place[tuple(m)] for m in self.examples(c).tolist()]) for c in clusters)
        scores = [(each > random.median()).float().mean(1) for each in map(derivatives, chosen)]
        return torch.stack(scores).numpy(), (random > random.median()).float().mean(1).numpy()

    def _segments(self, rows: Ints) -> tuple[Ints, Tensor, Tensor]:
        """Of the M segments of these images: (M, 2) members, (M, D) activations and gradients."""
        members, activations, gradients = [], [], []
        for batch, features in self.context.segments.batches(rows, BATCH, masks=True):
            masks, valid = features.masks.float(), features.valid
            maps = (as_map(each, self.context.size) for each in self.sensitivities(batch))
            activations.append(pool(next(maps), masks)[valid])
            gradients.append(pool(next(maps), masks)[valid])
            images, segments = valid.nonzero().numpy().T
            members.append(np.stack([batch[images], segments], 1))
        return np.concatenate(members), torch.cat(activations), torch.cat(gradients)


class AceScorer(_Scorer):
    """A concept's score is the share of its class's images whose loss falls along its CAV, which
    tells its patches from whole random images in the layer's unpooled output."""

    def __init__(self, options: Tcav, context: FilterContext) -> None:
        super().__init__(options, context)
        self.random_rows = self.draw(len(context.labels))
        self.fit = CavFitter(self._images(self.random_rows))
        self.random_cavs = self.fit(self._images(self.draw(len(context.labels))[0]))

    def score(self, label: int, clusters: list[Cluster]) -> tuple[Floats, Floats]:
        rows = _batches(self.context.discovery_rows[label])
        gradients = torch.cat([self.sensitivities(batch)[1].flatten(1) for batch in rows])

        def share(cavs: Tensor) -> Floats:
            return (gradients @ cavs.T > 0).float().mean(0).numpy()

        scores = []
        for cluster in clusters:
            patches = map(self.context.patches, _batches(self.examples(cluster)))
            scores.append(share(self.fit(torch.cat([self._flat(batch) for batch in patches]))))
        return np.stack(scores), share(self.random_cavs)

    def _images(self, rows: Ints) -> Tensor:
        unique, inverse = np.unique(rows, return_inverse=True)
        flat = torch.cat([self._flat(self.context.pixels(batch)) for batch in _batches(unique)])
        return flat[inverse.reshape(rows.shape)]

    def _flat(self, pixels: Pixels) -> Tensor:
        return self.blackbox.activations(pixels, self.layer).flatten(1).cpu()


def _batches(values: Ints) -> list[Ints]:
    return [values[start : start + BATCH] for start in range(0, len(values), BATCH)]

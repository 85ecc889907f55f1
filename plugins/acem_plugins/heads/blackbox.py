"""Heads without concepts."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field, PositiveInt

from acem_core.api import AcemError, Head, listed

if TYPE_CHECKING:
    from acem_core.api import Bottleneck, Shape, Task

CLEAR_DEVIATIONS, CLEAR_RATIO = 3, 1.25
"""Another order of outputs must get more images right by both of these."""


class BlackBoxHead(Head):
    """No concepts: a linear probe, or a small network, on the encoder's vector.

    A linear probe on a frozen encoder is solved to convergence, with its L2 penalty chosen on the
    validation split.
    """

    name = "blackbox"
    has_concepts = False

    bottleneck: PositiveInt | None = Field(
        None, description="A linear layer of this width first: a Hybrid-CBM without concept loss."
    )
    hidden: list[PositiveInt] = Field([], description="Hidden layers of the label predictor.")

    def build(self, shape: Shape) -> Bottleneck:
        from acem_plugins.heads.blackbox_module import BlackBoxModule

        return BlackBoxModule(shape, self.bottleneck, self.hidden)

    def fit(self, task: Task) -> Bottleneck:
        from acem_plugins.heads.probe import fit_probe

        if task.encoder is None and not self.bottleneck and not self.hidden:
            return fit_probe(task)
        return super().fit(task)


class OwnClassifier(Head):
    """Your own network's classifier, from the encoder's `weights` file, just as it is."""

    name = "classifier"
    has_concepts = False

    classes: list[str] | None = Field(
        None, description="The class of each of its outputs; by default in order of name."
    )

    def build(self, shape: Shape) -> Bottleneck:
        from acem_plugins.heads.blackbox_module import OwnClassifierModule

        return OwnClassifierModule(shape)

    def fit(self, task: Task) -> Bottleneck:
        import numpy as np

        from acem_plugins.heads.blackbox_module import OwnClassifierModule

        outputs = task.train.features.take(np.arange(1)).logits.shape[-1]
        names = self.classes or sorted(task.classes)
        if not outputs:
            raise AcemError(
                "The head 'classifier' needs a frozen encoder whose weights include a classifier. "
                "Set encoder.weights=FILE, or use the head 'blackbox'."
            )
        if outputs != len(names) or not set(task.classes) <= set(names):
            raise AcemError(
                f"The network has {outputs} outputs, which do not match the data's classes "
                f"({listed(task.classes)}). List the class of each output in blackbox.classes."
            )
        order = [names.index(name) for name in task.classes]
        if self.classes is None:
            _check_order(task, order)
        return OwnClassifierModule(task.shape, order)


def _check_order(task: Task, assumed: list[int]) -> None:
    """Refuse a guess at the outputs' classes that the training images speak against."""
    import numpy as np
    from scipy.optimize import linear_sum_assignment

    counts = np.zeros((len(assumed), len(assumed)))
    for rows, features in task.train.features.batches():
        np.add.at(counts, (features.logits.argmax(1).numpy(), task.train.labels[rows]), 1)
    _, best = linear_sum_assignment(counts, maximize=True)
    usual, most = counts[assumed].trace(), counts[:, best].trace()
    if most - usual > CLEAR_DEVIATIONS * np.sqrt(most + usual) and most > CLEAR_RATIO * usual:
        raise AcemError(
            f"The network's outputs do not seem to be in order of name: read so, it gets "
            f"{usual:.0f} of {counts.sum():.0f} training images right, and {most:.0f} as "
            f"{listed([task.classes[label] for label in best])}. List the class of each output "
            "in blackbox.classes."
        )

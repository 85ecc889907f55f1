"""Questioning a head about one image. Nothing here runs a backbone."""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from acem_core.arrays import Bools
from acem_core.evaluation.regions import union
from acem_core.explaining import wording
from acem_core.explaining.account import MARKS, Account, Reason
from acem_core.explaining.regions import anchors, outline
from acem_core.features.batch import Features
from acem_core.heads.bottleneck import Detection
from acem_core.model.model import Model

MOST_DECIDING, MOST_MISSING, LIKELIEST = len(MARKS), 2, 4
NEGLIGIBLE = 0.05
"""As an amount of score, and as a share of the largest amount."""
WORTH_A_LOOK = 0.005


@dataclass(frozen=True)
class Reasoning:
    """Concepts are given by their positions in the head's outputs."""

    model: Model
    features: Features
    """Of one image, with its masks."""
    detection: Detection
    interventions: Tensor
    """(1, K), NaN where a concept is left as detected."""

    @classmethod
    def about(cls, model: Model, features: Features) -> "Reasoning":
        untouched = torch.full((1, len(model.concepts)), torch.nan)
        return cls(model, features, model.detect(features), untouched)

    @cached_property
    def values(self) -> Tensor:
        """(K,)"""
        return self.detection.values(self.interventions)[0]

    @cached_property
    def scores(self) -> Tensor:
        """(classes,)"""
        return self._classify(self.interventions)[0]

    @cached_property
    def if_present(self) -> Tensor:
        """(K, classes) the scores with each concept in turn set to 1."""
        return self._each_set_to(1.0)

    @cached_property
    def if_absent(self) -> Tensor:
        return self._each_set_to(0.0)

    def mask(self, position: int) -> Bools | None:
        """On the segmenter's grid."""
        if self._located is None or not self._located[0, position].any():
            return None
        return union(self._located[0, position, None], self.features.masks[0])[0].numpy()

    def reason(self, position: int, amount: float = 0.0) -> Reason:
        value, mask = float(self.values[position]), self.mask(position)
        return Reason(
            id=self.model.concepts.ids[position],
            probability=value,
            status=wording.status(value, bool(self._was_set[position])),
            amount=amount,
            outline=[] if mask is None else outline(mask),
        )

    def account(self, rival: int | None = None) -> Account:
        """`rival` is the class to contrast with. The runner-up stands in for the predicted one."""
        ranking = self.scores.argsort(descending=True, stable=True)[:LIKELIEST].tolist()
        label, second = ranking[:2]
        rival = second if rival is None or rival == label else rival
        name, other = self.model.classes[label], self.model.classes[rival]
        own, lead = self._contributions(label), float(self.scores[label] - self.scores[rival])
        margins = own - self._contributions(rival)
        shown = self._deciding(own, margins)
        deciding = [self.reason(position, float(own[position])) for position in shown]
        marked = [each for each in deciding if each.outline and each.probability >= wording.FAINT]
        places = anchors([each.outline for each in marked])
        for reason, mark, anchor in zip(marked, MARKS, places, strict=False):
            reason.mark, reason.anchor = mark, anchor
        gains = lead - (self.if_present[:, label] - self.if_present[:, rival])
        wanted = _largest(gains * (self.values < 0.5), MOST_MISSING)
        favouring = {
            each: [deciding[index].mark for index in _largest(sign * margins[shown], 3)]
            for each, sign in ((name, 1), (other, -1))
        }
        forced = {each.mark for each, at in zip(deciding, shown, strict=True) if self._was_set[at]}
        probabilities = self.scores.softmax(0)
        return Account(
            label=name,
            probability=float(probabilities[label]),
            rival=other,
            rival_probability=float(probabilities[rival]),
            likeliest=[(self.model.classes[at], float(probabilities[at])) for at in ranking],
            deciding=deciding,
            missing=[self.reason(position, float(gains[position])) for position in wanted],
            total=wording.total(
                self.model, own[shown].tolist(), float(own.sum()), float(self.scores[label])
            ),
            why_not=wording.why_not(lead, float(margins.sum()), favouring, forced, bool(wanted)),
            subject=wording.subject(self.model),
            caveats=wording.caveats(self.model, self.detection.regions is not None),
        )

    def worth_checking(self) -> int | None:
        """The concept whose true value is expected to move the class probabilities most."""
        now = self.scores.softmax(0)
        on, off = ((s.softmax(1) - now).abs().sum(1) / 2 for s in (self.if_present, self.if_absent))
        expected = torch.lerp(off, on, self.values) * ~self._was_set
        return int(expected.argmax()) if (expected > WORTH_A_LOOK).any() else None

    @cached_property
    def _was_set(self) -> Tensor:
        """(K,) bool"""
        return ~self.interventions[0].isnan()

    def _deciding(self, contributions: Tensor, margins: Tensor) -> list[int]:
        """The largest contributions and, while there is room, what else was found: a concept
        that adds nothing to this class may still be what counts for the rival."""
        shown = _largest(contributions.abs(), MOST_DECIDING)
        others = [at for at in margins.argsort(stable=True).tolist() if at not in shown]
        found = (self.values > 0.5).tolist()
        shown = [*shown, *(at for at in others if found[at])][:MOST_DECIDING]
        return sorted(shown, key=lambda at: -float(contributions[at]))

    @cached_property
    def _located(self) -> Tensor | None:
        return self.model.locate(self.features, self.detection)

    def _contributions(self, label: int) -> Tensor:
        if not self.model.concepts:
            return self.values
        classes = torch.tensor([label])
        return self.model.module.contributions(self.detection, classes, self.interventions)[0]

    def _each_set_to(self, value: float) -> Tensor:
        rows = self.interventions.repeat(len(self.values), 1).fill_diagonal_(value)
        if not len(rows):
            return torch.empty(0, len(self.scores))
        return torch.cat([self._classify(chunk) for chunk in rows.split(128)])

    @torch.no_grad()
    def _classify(self, interventions: Tensor) -> Tensor:
        """(B, classes) for B sets of interventions on the one image."""
        copies = {
            name: tensor.expand(len(interventions), *tensor.shape[1:])
            for name, tensor in vars(self.detection).items()
            if isinstance(tensor, Tensor) and tensor.shape[:1] == (1,)
        }
        return self.model.module.classify(replace(self.detection, **copies), interventions).float()


def _largest(amounts: Tensor, most: int) -> list[int]:
    top = amounts.argsort(descending=True, stable=True)[:most].tolist()
    return [at for at in top if amounts[at] >= NEGLIGIBLE * max(float(amounts[top[0]]), 1)]

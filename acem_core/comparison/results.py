"""The outcome of a comparison."""

from dataclasses import dataclass
from functools import cached_property
from itertools import permutations
from pathlib import Path
from statistics import mean, stdev

from acem_core.arrays import Bools
from acem_core.evaluation.matching import Matching, f1_matrix
from acem_core.runs.record import Run

RECURRENCE_F1 = 0.7


@dataclass(frozen=True)
class Result:
    """One candidate, over its seeds."""

    name: str
    runs: list[Run]

    @cached_property
    def means(self) -> dict[str, float]:
        return {key: mean(values) for key, values in self._values.items()}

    @cached_property
    def deviations(self) -> dict[str, float]:
        """The sample standard deviation, where there are two or more values."""
        return {key: stdev(values) for key, values in self._values.items() if len(values) > 1}

    @cached_property
    def _values(self) -> dict[str, list[float]]:
        values: dict[str, list[float]] = {}
        for run in self.runs:
            for key, value in run.metrics.items():
                values.setdefault(key, []).append(value)
        present = [run.test["probabilities"] > 0.5 for run in self.runs]
        if len(present) > 1 and all(each.shape[1] for each in present):
            values["concepts/recurring"] = [recurring(*pair) for pair in permutations(present, 2)]
        return values


@dataclass(frozen=True)
class Comparison:
    folder: Path
    results: list[Result]
    """The best on validation data first."""
    failures: dict[str, str]
    """By run name, why it has no result."""


def recurring(first: Bools, second: Bools) -> float:
    """The share of the (N, K) first concepts whose partner among the second agrees with them."""
    matching = Matching.best(first, second)
    scores = f1_matrix(first, second)[matching.true, matching.found]
    return float((scores >= RECURRENCE_F1).sum() / first.shape[1])

"""Accuracy against CAS, as in the paper's figures 3 and 4."""

import io
from itertools import cycle
from typing import Any

from matplotlib.figure import Figure

from acem_core.comparison.results import Result


def accuracy_against_cas(results: list[Result]) -> bytes | None:
    """A PNG, or None if no run has a CAS."""
    shown = [result for result in results if "test/cas" in result.means]
    if not shown:
        return None
    figure = Figure(figsize=(8, 4.5), dpi=130, layout="constrained")
    axes = figure.subplots()
    marks: list[Any] = [
        axes.errorbar(
            result.means["test/cas"],
            result.means["test/accuracy"],
            xerr=result.deviations.get("test/cas"),
            yerr=result.deviations.get("test/accuracy"),
            marker=marker,
            capsize=2,
        )
        for result, marker in zip(shown, cycle("osD^vP*"))
    ]
    axes.set(xlabel="Concept alignment score (CAS)", ylabel="Test accuracy")
    axes.grid(alpha=0.3)
    legend = figure.legend(marks, [r.name for r in shown], loc="outside right upper", frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    content = io.BytesIO()
    figure.savefig(content, format="png")
    return content.getvalue()

"""A conformance kit: checks that a component keeps the promises of its kind.

def test_conforms():
    check_component(MySegmenter())
"""

from acem_core.components.kinds import Component
from acem_core.conformance import backbones, common, concepts, heads, images
from acem_core.conformance.check import Check, ConformanceError

__all__ = ["ConformanceError", "check_component", "checks_for"]

_BY_KIND: dict[str, list[Check]] = {
    "dataset": images.DATASET,
    "segmenter": images.SEGMENTER,
    "space": backbones.BACKBONE,
    "encoder": backbones.ENCODER,
    "clusterer": concepts.CLUSTERER,
    "filter": concepts.FILTER,
    "head": heads.HEAD,
}


def checks_for(component: Component) -> list[Check]:
    """Each takes the component, and raises if it fails."""
    return common.COMPONENT + _BY_KIND[component.kind]


def check_component(component: Component) -> None:
    """Run every check, and raise one `ConformanceError` that lists all that failed."""
    failures = []
    for check in checks_for(component):
        try:
            check(component)
        except Exception as error:
            kind = "" if isinstance(error, ConformanceError) else f"{type(error).__name__}: "
            failures.append(f"  {check.__name__}: {kind}{error}")
    if failures:
        raise ConformanceError("\n".join([f"{type(component).__name__} fails:", *failures]))

from acem_core.api import Dropped
from acem_core.conformance import examples
from acem_plugins.filters.background import Background


def reasons(**options):
    results = Background(**options).apply(examples.clusters(), examples.filter_context())
    return [result.reason if isinstance(result, Dropped) else None for result in results]


def test_what_every_class_has_is_dropped_and_each_classs_own_square_kept():
    assert reasons()[::2] == [None] * 3
    assert all("other classes have it" in reason for reason in reasons()[1::2])


def test_what_fills_its_images_is_dropped():
    found = reasons(max_elsewhere=99, max_cover=0.7)
    assert found == [None, "it covers 75% of the images that it comes from"] * 3

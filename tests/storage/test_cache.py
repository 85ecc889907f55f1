import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from acem_core.storage import keys
from acem_core.storage.cache import Cache

VALUES = st.recursive(
    st.none() | st.integers() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=3)
    ),
    max_leaves=6,
)


@given(VALUES, VALUES)
def test_keys_are_equal_just_when_their_parts_are(first, second):
    assert (keys.digest(first) == keys.digest(second)) == (first == second)


@given(st.dictionaries(st.text(max_size=3), st.integers()))
def test_the_order_of_options_does_not_count(options):
    assert keys.digest(options) == keys.digest(dict(reversed(options.items())))


def test_arrays_differ_by_shape_and_type():
    zeros = [np.zeros(4, np.int32), np.zeros((2, 2), np.int32), np.zeros(4, np.float32)]
    assert len({keys.digest(array) for array in zeros}) == 3


def fill(cache, key):
    return cache.fetch("test", key, lambda _: ({"x": np.zeros(100_000, np.uint8)}, key))


@pytest.mark.skipif(os.name != "posix", reason="needs a umask")
@pytest.mark.parametrize(("umask", "mode"), [(0o002, 0o664), (0o077, 0o600)])
def test_the_umask_decides_who_can_read_a_shared_cache(empty_cache, umask, mode):
    before = os.umask(umask)
    try:
        with Cache() as cache:
            fill(cache, "a")
    finally:
        os.umask(before)
    assert [file.stat().st_mode & 0o777 for file in empty_cache.rglob("*.safetensors")] == [mode]


def test_what_a_killed_writer_left_is_counted_and_cleared_away(empty_cache):
    with Cache() as cache:
        left = cache.entry("test", "a") / ".old.partial"
        left.mkdir()
        (left / "result").write_bytes(bytes(100_000))
        assert cache.entries()[0].size >= 100_000
        fill(cache, "a")
    assert not left.exists()


def test_the_oldest_idle_entries_are_evicted_and_never_one_in_use(empty_cache, monkeypatch):
    with Cache() as running:
        fill(running, "oldest-but-in-use")
        for key in ("a", "b", "c"):
            with Cache() as cache:
                fill(cache, key)
        monkeypatch.setenv("ACEM_CACHE_LIMIT_GB", "0.00025")
        with Cache() as cache:
            fill(cache, "a")
        assert {e.folder.name for e in Cache().entries()} == {"test-oldest-but-in-use", "test-a"}


def test_the_command_shows_and_prunes_only_its_own_files(empty_cache, cli):
    with Cache() as cache:
        fill(cache, "idle")
    (empty_cache / "mine").mkdir()
    with Cache() as running:
        fill(running, "busy")
        assert "test-idle" in cli("cache").stdout
        listing = cli("cache", "--prune", "0").stdout
    assert "test-idle" not in listing
    assert "in use" in listing
    assert (empty_cache / "mine").is_dir()

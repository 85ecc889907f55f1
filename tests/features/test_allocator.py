import platform
import subprocess
import sys

import pytest

PROGRAM = """
import resource, sys
from acem_core.features.allocator import keep_freed_memory
if sys.argv[1] == "keep":
    keep_freed_memory()
def batch():
    return len([b"x" * 5_000_000 for _ in range(4)])
batch(), batch()
before = resource.getrusage(0).ru_minflt
for _ in range(10):
    batch()
print(resource.getrusage(0).ru_minflt - before)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
def test_a_batch_reuses_the_pages_of_the_one_before():
    kept, plain = (
        int(subprocess.check_output([sys.executable, "-c", PROGRAM, mode]))
        for mode in ("keep", "plain")
    )
    assert kept < plain / 10

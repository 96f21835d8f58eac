import platform

import pytest

PROGRAM = """
import resource
import numpy as np
from streetgraph.allocator import keep_freed_memory

def faults_to_touch(size):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    np.empty(size, np.uint8)[:: 2**24] = 1
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

keep_freed_memory()
print(faults_to_touch(2**31 + 2**28), faults_to_touch(2**31 + 2**28))
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
def test_a_buffer_of_gigabytes_is_faulted_in_only_once(run_python):
    first, second = map(int, run_python(PROGRAM).stdout.split())
    assert first >= 140 and second < 20


OUTGROWING = """
import os, time
from pathlib import Path
import numpy as np
from streetgraph.allocator import keep_freed_memory

def resident_mb():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") >> 20

keep_freed_memory()
stale, fence = np.ones(2**28, np.uint8), np.empty(2**28, np.uint8)
del stale
before, larger, deadline = resident_mb(), np.empty(2**31, np.uint8), time.monotonic() + 30
while resident_mb() > before - 200 and time.monotonic() < deadline:
    time.sleep(0.05)
print(before - resident_mb())
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
def test_a_freed_buffer_that_is_too_small_to_reuse_is_given_back(run_python):
    assert int(run_python(OUTGROWING).stdout) >= 200

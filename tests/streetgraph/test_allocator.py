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

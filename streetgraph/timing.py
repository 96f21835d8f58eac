"""Times a repeated call, with its first call, which compiles, kept apart."""

import statistics
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jax


class Rate(NamedTuple):
    per_second: float
    first_call_seconds: float


def seconds_of(call: Callable[[], Any]) -> float:
    """How long `call` takes, including the device work that it leaves running."""
    start = time.perf_counter()
    jax.block_until_ready(call())
    return time.perf_counter() - start


def measure(call: Callable[[], Any], items: float, seconds: float, min_calls: int = 3) -> Rate:
    """The median rate of `call`, which handles `items`, over about `seconds`."""
    first = seconds_of(call)
    durations: list[float] = []
    while len(durations) < min_calls or sum(durations) < seconds:
        durations.append(seconds_of(call))
    return Rate(items / statistics.median(durations), first)

"""Races contenders against each other. Each has its own process, and they are timed in turns."""

import contextlib
import multiprocessing
import os
import statistics
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from streetgraph.allocator import keep_freed_memory
from streetgraph.benchmarking.work import Work
from streetgraph.timing import measure, seconds_of

# A race's contenders by name, ours first. Each must pickle.
Race = Mapping[str, Callable[[], Work]]
_work: Work


def share_the_gpu() -> None:
    """Call before JAX starts: by default each process takes most of the GPU's memory."""
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"


def run_races(
    races: Mapping[str, Race], rounds: int, seconds: float, at_once: bool
) -> dict[str, dict[str, Any]]:
    """Each contender's median rate. If `at_once`, all compile at the same time."""
    if not at_once and len(races) > 1:
        return {
            name: run_races({name: x}, rounds, seconds, False)[name] for name, x in races.items()
        }
    with contextlib.ExitStack() as stack:
        pools, starts = {}, {}
        for race, contenders in races.items():
            for name, make in contenders.items():
                pool = ProcessPoolExecutor(
                    1, multiprocessing.get_context("spawn"), keep_freed_memory
                )
                pools[race, name] = stack.enter_context(pool)
                starts[race, name] = pool.submit(_start, make)
                if not at_once:
                    starts[race, name].exception()
        failures = {key: error for key, start in starts.items() if (error := start.exception())}
        rates = take_turns({x: pools[x] for x in pools if x not in failures}, rounds, seconds)
    results: dict[str, dict[str, Any]] = {race: {} for race in races}
    for (race, name), start in starts.items():
        if (race, name) in failures:
            results[race][name] = {"failed": repr(failures[race, name])[:300]}
            continue
        rate, ours = rates[race, name], rates.get((race, next(iter(races[race]))), float("nan"))
        results[race][name] = {
            "per_second": round(rate, 1),
            "ours_is_faster_by": round(ours / rate, 2),
            "first_call_seconds": round(start.result(), 1),
        }
    return results


def take_turns(
    pools: Mapping[Any, ProcessPoolExecutor], rounds: int, seconds: float
) -> dict[Any, float]:
    """Turns keep a busy moment on the machine from falling on one contender."""
    turns = [
        {key: pool.submit(_turn, seconds).result() for key, pool in pools.items()}
        for _ in range(rounds)
    ]
    return {key: statistics.median(turn[key] for turn in turns) for key in pools}


def _start(make: Callable[[], Work]) -> float:
    global _work
    _work = make()
    return seconds_of(_work.call)


def _turn(seconds: float) -> float:
    # The first call is not counted: it finds the caches full of the last contender's data.
    return measure(_work.call, _work.items, seconds, min_calls=1).per_second

"""Runs each case at each size in a process of its own, for true cold starts and peak memory."""

import dataclasses
import logging
import multiprocessing
import os
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import TYPE_CHECKING, Any

from streetgraph.allocator import keep_freed_memory
from streetgraph.cli import log_to_stderr
from streetgraph.errors import UserError

if TYPE_CHECKING:
    from streetgraph.benchmarking.work import Work

# (times the small size, a scratch folder) to the work. It must pickle, and import inside itself.
Case = Callable[[int, Path], "Work"]
Row = dict[str, Any]
_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class SuiteConfig:
    """`seconds` is for each case and size. `traces` is a folder for profiler traces."""

    sizes: Sequence[int] = (1, 10)
    seconds: float = 3
    traces: Path | None = None


def run_suite(cases: Mapping[str, Case], config: SuiteConfig) -> dict[str, Any]:
    """The machine, and a row for each case and size. One that cannot run says why."""
    machine = _in_a_process(_describe_machine, config.seconds)
    rows = []
    for name, case in cases.items():
        for size in config.sizes:
            _log.info("%s, size %d", name, size)
            trace = config.traces / f"{name}_{size}" if config.traces else None
            try:
                row = _in_a_process(_measure, case, size, config.seconds, trace, time.time())
            except UserError as error:
                row = {"skipped": str(error)}
            except BrokenProcessPool:
                row = {"skipped": "its process was killed, most likely for lack of memory"}
            if "gflops" in row:
                row["share_of_product_rate"] = row["gflops"] / machine["product_gflops"]
            rows.append({"case": name, "size": size, **row})
    return {**machine, "cases": rows}


def _in_a_process(function: Callable[..., Row], *arguments: Any) -> Row:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start_cold) as pool:
        return pool.submit(function, *arguments).result()


def _start_cold() -> None:
    os.environ["JAX_ENABLE_COMPILATION_CACHE"] = "false"
    log_to_stderr()
    keep_freed_memory()


def _describe_machine(seconds: float) -> Row:
    import jax

    from streetgraph.benchmarking.work import product_work
    from streetgraph.timing import measure

    work = product_work()
    return {
        "device": jax.devices()[0].device_kind,
        "devices": jax.local_device_count(),
        "jax": jax.__version__,
        "product_gflops": measure(work.call, work.items, seconds).per_second,
    }


def _measure(case: Case, size: int, seconds: float, trace: Path | None, started: float) -> Row:
    import jax

    from streetgraph.timing import measure

    with tempfile.TemporaryDirectory() as folder:
        work = case(size, Path(folder))
        ready = time.time() - started
        rate = measure(work.call, work.items, seconds, min_calls=1)
        row = {
            "unit": work.unit,
            "items_per_call": work.items,
            "per_second": rate.per_second,
            "first_call_seconds": rate.first_call_seconds,
            "cold_start_seconds": ready + rate.first_call_seconds,
            **_peak_memory(jax.local_devices()[0].memory_stats()),
        }
        if work.flops:
            row["gflops"] = work.flops() / work.items * rate.per_second / 1e9
        if trace:
            with jax.profiler.trace(trace):
                jax.block_until_ready(work.call())
    return row


def _peak_memory(device: Mapping[str, int] | None) -> Row:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    row = {"peak_host_mb": peak / (1e6 if sys.platform == "darwin" else 1e3)}
    return {**row, "peak_device_mb": device["peak_bytes_in_use"] / 1e6} if device else row

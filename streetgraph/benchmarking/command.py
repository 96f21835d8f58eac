"""The flags and output of both `benchmark` commands."""

import fnmatch
import importlib
import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from absl import flags

from streetgraph.benchmarking.suite import Case, SuiteConfig, run_suite
from streetgraph.errors import UserError

_WAYS = {"jit": ["jit"], "pmap": ["jit", "pmap"]}


def define_flags(values: flags.FlagValues) -> None:
    on: dict[str, Any] = {"flag_values": values}
    flags.DEFINE_list("only", ["*"], "The cases to run; * matches anything.", **on)
    flags.DEFINE_list("sizes", ["1", "10"], "Multiples of each case's small size.", **on)
    flags.DEFINE_float("seconds", 3, "How long to time each.", lower_bound=0, **on)
    flags.DEFINE_enum(
        "parallel", None, list(_WAYS), "Instead, time training on 1 to N devices.", **on
    )
    flags.DEFINE_string("output_dir", None, "Write benchmark.json and benchmark.png here.", **on)
    flags.DEFINE_bool("trace", False, "Also save profiler traces in --output_dir.", **on)
    flags.DEFINE_bool("json", False, "Print one JSON object.", **on)


def run(
    values: flags.FlagValues,
    cases: Mapping[str, Case],
    scaling: Callable[[Sequence[str], float], list[dict[str, Any]]],
) -> None:
    """`scaling` takes the ways to run in parallel and the seconds for each."""
    folder = Path(values.output_dir) if values.output_dir else None
    if values.trace and (not folder or values.parallel):
        raise UserError("--trace needs --output_dir, and does not go with --parallel")
    if folder:  # Both can fail, and should before minutes of work.
        plotting = importlib.import_module("streetgraph.benchmarking.plot")
        folder.mkdir(parents=True, exist_ok=True)
    if values.parallel:
        import jax

        rows = scaling(_WAYS[values.parallel], values.seconds)
        results = {"device": jax.devices()[0].device_kind, "devices": len(rows), "scaling": rows}
    else:
        traces = folder / "traces" if folder and values.trace else None
        config = SuiteConfig(_sizes(values.sizes), values.seconds, traces)
        results = run_suite(_chosen(cases, values.only), config)
    print(json.dumps(results) if values.json else _table(results))
    if folder:
        from streetgraph.atomic import write_atomically

        write_atomically(folder / "benchmark.json", json.dumps(results, indent=2).encode())
        write_atomically(folder / "benchmark.png", plotting.plot(results))


def _sizes(texts: Sequence[str]) -> list[int]:
    if not texts or not all(text.isdecimal() and int(text) > 0 for text in texts):
        raise UserError(f"--sizes={','.join(texts)} must be whole numbers from 1, as in 1,10")
    return [int(text) for text in texts]


def _chosen(cases: Mapping[str, Case], patterns: Sequence[str]) -> dict[str, Case]:
    names = []
    for pattern in patterns:
        if not (matches := fnmatch.filter(cases, pattern)):
            raise UserError(f"no case matches {pattern!r}: choose from {', '.join(cases)}")
        names += matches
    return {name: cases[name] for name in names}


def _table(results: Mapping[str, Any]) -> str:
    def cell(value: Any) -> str:
        if not isinstance(value, float):
            return str(value)
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"

    rows = results.get("scaling") or results["cases"]
    columns = list(dict.fromkeys(key for row in rows for key in row if key != "items_per_call"))
    lines = [columns, *([cell(row.get(key, "")) for key in columns] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    machine = [f"{key} {cell(x)}" for key, x in results.items() if not isinstance(x, list)]
    padded = ("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
    return "\n".join([", ".join(machine), *padded])

import json
import os

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image

from civic_cli.benchmark_cases import CivicCases
from civic_cli.main import main as civic
from civic_jax.backbones.features import Towers
from ggt_cli.benchmark_cases import RoadCases
from ggt_cli.main import main as ggt
from streetgraph.benchmarking.suite import SuiteConfig, run_suite
from streetgraph.benchmarking.work import product_flops


def test_products_are_counted_through_loops_and_convolutions():
    def function(rows, matrix, grid, kernel):
        repeated = jax.lax.scan(lambda x, _: (jax.jit(jnp.matmul)(x, matrix), None), rows, length=7)
        _unused = jnp.matmul(matrix, matrix)
        return repeated, jax.lax.conv(grid, kernel, (1, 1), "VALID")

    arguments = map(np.ones, [(3, 5), (5, 5), (2, 4, 8, 8), (6, 4, 3, 3)])
    assert product_flops(function, *arguments) == 2 * (7 * 3 * 5 * 5 + 2 * 6 * 6 * 6 * 4 * 3 * 3)


def test_the_command_writes_figures_a_plot_and_a_trace(tmp_path, capsys):
    small = ["--only=decode_mlp", "--sizes=2", "--batch_size=3", "--seconds=0", "--json"]
    assert ggt(["benchmark", *small, f"--output_dir={tmp_path}", "--trace"]) == 0
    results = json.loads(capsys.readouterr().out)
    (row,) = results["cases"]
    assert row["items_per_call"] == 6 and row["peak_host_mb"] > 100
    assert row["cold_start_seconds"] > row["first_call_seconds"] and row["gflops"] > 0
    assert json.loads((tmp_path / "benchmark.json").read_text()) == results
    assert Image.open(tmp_path / "benchmark.png").format == "PNG"
    assert list((tmp_path / "traces/decode_mlp_2").rglob("*.xplane.pb"))


@pytest.mark.parametrize(
    ("cases", "name"),
    [
        *((RoadCases(2, None, {}), name) for name in ("streetmover_exact", "apls", "topo")),
        *((CivicCases([], [], Towers()), name) for name in ("prepare", "metrics")),
    ],
)
def test_a_larger_size_is_more_work(cases, name, tmp_path):
    small, large = (cases.table()[name](size, tmp_path / str(size)) for size in (1, 4))
    small.call()
    assert large.items == pytest.approx(4 * small.items, rel=0.1)


def test_a_case_whose_process_dies_is_reported():
    class Fatal:
        def __reduce__(self):
            return os._exit, (1,)

    (row,) = run_suite({"fatal": Fatal()}, SuiteConfig([1], 0))["cases"]
    assert "killed" in row["skipped"]


@pytest.mark.parametrize(
    ("main", "flag", "cause"),
    [
        (ggt, "--only=trian_*", "train_ggt"),
        (ggt, "--set=blokcs=1", "blokcs"),
        (civic, "--sizes=0", "--sizes"),
        (civic, "--trace", "--output_dir"),
    ],
)
def test_mistakes_are_refused_before_any_work(main, flag, cause, capsys):
    assert main(["benchmark", flag]) == 1
    assert cause in capsys.readouterr().err

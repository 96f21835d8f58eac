"""Four simulated devices give what one does. They run once, in a process of their own."""

import json
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from PIL import Image

import ggt_jax
from civic_jax import Describer
from ggt_jax.extraction.sample import write_sample_mask
from ggt_jax.metrics.tile_scores import evaluate
from ggt_jax.models.catalogue import load_reader
from road_tiles import open_tiles
from streetgraph.benchmarking import scaling
from streetgraph.training.task import Objective, Task
from streetgraph.weights import ModelSpec

ON_FOUR = """
import json, runpy, sys
from ggt_cli.main import main
file, tiles, trained, mask, *training = sys.argv[1:]
assert main(training) == 0
print(json.dumps(runpy.run_path(file)["outputs"](tiles, trained, mask)))
"""


def outputs(tiles, trained, mask):
    """No count of tiles or photos here is a multiple of four."""
    graphs = open_tiles(tiles).split("train").sample(67)
    random = np.random.default_rng(0)
    photos = [Image.fromarray(random.integers(256, size=(6, 8, 3), dtype=np.uint8)) for _ in "ab"]
    seen = Describer()._extract.batch(photos)
    return {
        "devices": jax.device_count(),
        "evaluation": evaluate(load_reader([trained]), graphs, {"paper": "paper"}),
        "extraction": ggt_jax.extract(mask).summary(),
        "features": [one.boxes.tolist() for one in seen],
        "parallel": [descend(way) for way in (scaling.under_jit, scaling.under_pmap)],
    }


def descend(way):
    def loss(params, state, rows, key):
        return jnp.square(rows @ params - 1).mean(), (state, {})

    objectives = (Objective(loss, optax.sgd(0.1)),)
    task = Task(ModelSpec("", "", {}), lambda _: (jnp.zeros(3), {}), objectives, dict, "")
    step = way(task, np.random.default_rng(0).normal(size=(8, 3)), jax.devices())
    step()
    return np.reshape(step().params, (-1, 3))[-1].tolist()


@pytest.fixture(scope="module")
def runs(tiles, training, alone, run_python, tmp_path_factory):
    folder = tmp_path_factory.mktemp("four")
    write_sample_mask(folder / "mask.tif")
    inputs = tiles, alone, folder / "mask.tif"
    places = f"--data_dir={tiles}", f"--workdir={folder}/run"
    four = run_python(ON_FOUR, Path(__file__), *inputs, *training, *places, devices=4)
    assert four.returncode == 0, four.stderr
    return outputs(*inputs), json.loads(four.stdout.splitlines()[-1]), folder / "run"


def test_training_with_batch_statistics(runs, alone, assert_same_weights):
    assert [one["devices"] for one in runs[:2]] == [1, 4]
    assert_same_weights(runs[2], alone)


@pytest.mark.parametrize("part", ["evaluation", "extraction"])
def test_roads(runs, part):
    assert runs[1][part] == pytest.approx(runs[0][part], rel=1e-3)


def test_photos(runs):
    first, second = np.array(runs[0]["features"])
    assert np.abs(first - second).mean() > 0.01
    assert np.abs(np.array(runs[1]["features"]) - [first, second]).mean() < 1e-3


def test_pmap_takes_the_steps_that_jit_does(runs):
    expected = runs[0]["parallel"][0]
    np.testing.assert_allclose(runs[1]["parallel"], [expected, expected], rtol=1e-5)


def test_no_device_fetches_anothers_activations(run_python):
    """Only `top_k`, which XLA cannot divide, gathers. It gathers random draws or link flags."""
    program = """
import jax
from civic_jax.benchmark import motifnet_training
from ggt_jax.benchmark import paper_task, random_graphs
from ggt_jax.models.catalogue import build_model
from streetgraph import mesh
from streetgraph.training.step import initial_state, make_step
graphs, (task, batches) = random_graphs(8), motifnet_training(8, context_width=16, pair_width=16)
grounded = build_model("grounded", {"max_nodes": 9, "blocks": 1, "channels": 8})
for task, batch in (task, batches(0)), (paper_task(grounded, graphs), (graphs, None)):
    state = jax.eval_shape(lambda: initial_state(task, 0))
    split = jax.device_put(batch, mesh.split_by_batch())
    print(make_step(task, 0).lower(state, split).compile().as_text())
"""
    lines = run_python(program, devices=4).stdout.splitlines()
    assert sum(line.startswith("HloModule") and "num_partitions=4" in line for line in lines) == 2
    assert [line for line in lines if " all-gather(" in line and "top_k" not in line] == []

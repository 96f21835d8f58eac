"""The forms that a GPU or TPU gets, run here and lowered for those platforms."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from ggt_jax.benchmark import paper_task, random_graphs
from ggt_jax.models.catalogue import TileReader, build_model
from ggt_jax.models.decoding import decode
from ggt_jax.tiles.ordering import canonical_order
from ggt_jax.tiles.rendering import render
from ggt_jax.training.task import initial_variables
from streetgraph import mesh
from streetgraph.batching import stack
from streetgraph.training.loop import RunConfig, train
from streetgraph.training.step import initial_state, make_step
from streetgraph.training.task import Objective, Task
from streetgraph.weights import ModelSpec, load_weights

MODEL = build_model("ggt", {"width": 32, "blocks": 1, "feed_forward": 48, "context_hidden": 32})
GRAPHS = random_graphs(4)


@pytest.fixture
def accelerate(monkeypatch):
    yield lambda: monkeypatch.setattr(mesh, "on_cpu", lambda: False)
    decode.clear_cache()


@pytest.fixture(scope="module")
def variables():
    shapes = jax.eval_shape(lambda key: initial_variables(MODEL, key), jax.random.key(0))
    random = np.random.default_rng(0)
    params = jax.tree.map(lambda x: np.float32(random.normal(0, 0.1, x.shape)), shapes["params"])
    statistics = jax.tree.map(lambda x: np.ones(x.shape, x.dtype), shapes["batch_stats"])
    return {"params": params, "batch_stats": statistics}


def test_both_forms_give_the_same_gradient(variables, accelerate):
    def gradient():
        loss = paper_task(MODEL, GRAPHS).objectives[0].loss
        state = {"batch_stats": variables["batch_stats"]}
        arguments = variables["params"], state, (GRAPHS, None), jax.random.key(0)
        leaves = jax.tree.leaves(jax.jit(jax.grad(loss, has_aux=True))(*arguments)[0])
        return np.concatenate([np.ravel(leaf) for leaf in leaves])

    expected = gradient()
    accelerate()
    assert 0 < np.linalg.norm(gradient() - expected) < 0.03 * np.linalg.norm(expected)


def test_both_forms_order_and_draw_alike(accelerate):
    def drawn():
        return jax.jit(jax.vmap(lambda graph: (canonical_order(graph), render(graph))))(GRAPHS)

    expected = drawn()
    accelerate()
    jax.tree.map(lambda *both: np.testing.assert_allclose(*both, atol=1e-4), drawn(), expected)


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_training_and_decoding_lower(variables, accelerate, platform):
    accelerate()
    task = paper_task(MODEL, GRAPHS)
    state = jax.eval_shape(lambda: initial_state(task, 0))
    steps = make_step(task, 0, stacked=True).trace(state, stack([(GRAPHS, None)] * 2))
    for traced in (steps, decode.trace(MODEL, variables, jnp.zeros((4, 64, 64)))):
        text = traced.lower(lowering_platforms=(platform,)).as_text()
        assert "xbf16>" in text and "callback" not in text


def test_steps_dispatched_together_give_the_same_run(tmp_path, accelerate):
    """Step 25 has another shape and the last block is short, so both kinds of dispatch occur."""

    def loss(params, state, batch, key):
        rows, table = batch
        return jnp.square(table[rows] * params["w"] - jax.random.normal(key)).mean(), (state, {})

    def batches(step):
        return np.arange(step, step + (3 if step == 25 else 2)) % 7

    task = Task(
        ModelSpec("toy", "toy", {}),
        lambda _: ({"w": jnp.ones(())}, {}),
        (Objective(loss, optax.sgd(0.01)),),
        lambda params, _: {"w": params["w"]},
        "w",
        resident=np.arange(7.0) / 7,
    )
    run = RunConfig(tmp_path / "apart", 67)
    train(task, batches, run)
    accelerate()
    train(task, batches, dataclasses.replace(run, workdir=tmp_path / "together"))
    apart, together = (load_weights(tmp_path / name).params["w"] for name in ("apart", "together"))
    assert together == pytest.approx(apart, rel=1e-6) and apart < 0.9


def test_other_counts_of_tiles_compile_nothing(variables, caplog):
    read = TileReader(MODEL, variables)
    with jax.log_compiles():
        read(np.zeros((1, 64, 64), np.float32))
        assert "Compiling" in caplog.text
        caplog.clear()
        for count in (7, 64, 65):
            read(np.zeros((count, 64, 64), np.float32))
    assert "Compiling" not in caplog.text

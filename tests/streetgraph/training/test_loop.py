import dataclasses
import json
import signal
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from streetgraph.errors import UserError
from streetgraph.training.batches import shuffled_batches, shuffled_indices
from streetgraph.training.loop import RunConfig, train
from streetgraph.training.task import Objective, Task
from streetgraph.weights import ModelSpec, load_weights

INPUTS = np.random.default_rng(0).normal(size=(50, 3)).astype(np.float32)
SLOPES = np.array([1.0, -2.0, 3.0], np.float32)
BATCHES = shuffled_batches((INPUTS, INPUTS @ SLOPES), 8, seed=0)
IN_A_PROCESS = """
import json, os, runpy, signal, sys
here = runpy.run_path(sys.argv[1])
def batches(step):
    if step == int(sys.argv[3]):
        os.kill(os.getpid(), signal.SIGKILL)
    return here["BATCHES"](step)
run = here["RunConfig"](sys.argv[2], 40, validate_every=10)
print(json.dumps(here["train"](here["regression"](), batches, run)))
"""


def noisy_loss(params, state, batch, key):
    inputs, targets = batch
    noise = 0.1 * jax.random.normal(key, targets.shape)
    seen = {"mean": 0.9 * state["mean"] + 0.1 * inputs.mean()}
    return jnp.square(inputs @ params["slopes"] + noise - targets).mean(), (seen, {})


def regression(**changes):
    task = Task(
        spec=ModelSpec("line", "toy", {"inputs": 3}),
        init=lambda key: ({"slopes": jax.random.normal(key, (3,))}, {"mean": jnp.zeros(())}),
        objectives=(Objective(noisy_loss, optax.adam(0.2)),),
        validate=lambda params, state: {
            "error": np.abs(params["slopes"] - SLOPES).sum(),
            "mean": state["mean"],
        },
        select_by="error",
    )
    return dataclasses.replace(task, **changes)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    workdir = tmp_path_factory.mktemp("unbroken")
    return workdir, train(regression(), BATCHES, RunConfig(workdir, 40, validate_every=10))


def test_it_learns_and_writes_weights_and_logs(unbroken):
    workdir, best = unbroken
    assert best["error"] < 1
    assert np.abs(load_weights(workdir).params["slopes"] - SLOPES).sum() == best["error"]
    assert b"validation/error" in next((workdir / "logs").iterdir()).read_bytes()


@pytest.mark.parametrize(("devices", "tolerance"), [(1, 0), (4, 1e-4)])
def test_a_killed_run_resumes_to_the_same_result(
    unbroken, tmp_path, run_python, devices, tolerance
):
    killed = run_python(IN_A_PROCESS, Path(__file__), tmp_path, 27)
    assert killed.returncode == -signal.SIGKILL
    # Starting again from the beginning would be killed at step 5.
    resumed = run_python(IN_A_PROCESS, Path(__file__), tmp_path, 5, devices=devices)
    assert json.loads(resumed.stdout) == pytest.approx(unbroken[1], rel=tolerance, abs=0)


def test_a_loss_that_is_not_finite_keeps_the_last_good_checkpoint(unbroken, tmp_path):
    def poisoned(step):
        inputs, targets = BATCHES(step)
        return inputs, targets * (np.nan if step == 25 else 1)

    run = RunConfig(tmp_path, 40, validate_every=10)
    with pytest.raises(UserError, match="stopped being finite by step 30"):
        train(regression(), poisoned, run)
    assert np.isfinite(load_weights(tmp_path).params["slopes"]).all()
    assert train(regression(), BATCHES, run) == unbroken[1]


@pytest.mark.parametrize(("maximise", "step"), [(False, 2), (True, 3)])
def test_the_tasks_own_measure_selects_the_weights(tmp_path, maximise, step):
    scores, seen = iter([np.nan, 1.0, 3.0, 2.0]), []

    def validate(params, state):
        seen.append(np.array(params["slopes"]))
        return {"error": next(scores)}

    task = regression(validate=validate, maximise=maximise)
    assert train(task, BATCHES, RunConfig(tmp_path, 4, validate_every=1))["step"] == step
    np.testing.assert_array_equal(load_weights(tmp_path).params["slopes"], seen[step - 1])


def test_another_runs_workdir_is_refused(unbroken):
    with pytest.raises(UserError, match="seed is 0, not 1"):
        train(regression(), BATCHES, RunConfig(unbroken[0], 40, seed=1))


def test_objectives_take_turns(tmp_path):
    def push(sign):
        return lambda params, state, batch, key: (sign * params["slopes"].sum(), (state, {}))

    task = regression(
        init=lambda key: ({"slopes": jnp.zeros(3)}, {"mean": jnp.zeros(())}),
        objectives=(Objective(push(-1), optax.sgd(1), 3), Objective(push(1), optax.sgd(10), 1)),
    )
    train(task, BATCHES, RunConfig(tmp_path, 6))
    np.testing.assert_array_equal(load_weights(tmp_path).params["slopes"], 5 - 10)


@pytest.mark.parametrize(("examples", "batch_size"), [(10, 4), (3, 8)])
def test_each_epoch_sees_every_example_once(examples, batch_size):
    indices = shuffled_indices(examples, batch_size, seed=0)
    epochs = np.concatenate([indices(step) for step in range(examples)]).reshape(-1, examples)
    assert (np.sort(epochs) == np.arange(examples)).all()
    assert len(np.unique(epochs, axis=0)) > 1

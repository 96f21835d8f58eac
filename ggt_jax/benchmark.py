"""Throughput of the full-size GGT and of StreetMover, through the code that the commands run."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from ggt_jax.graphs import TileGraphs, stack_graphs
from ggt_jax.metrics.streetmover import METHODS, streetmover
from ggt_jax.models.base import TileModel
from ggt_jax.models.catalogue import TileReader, build_model
from ggt_jax.tiles.rendering import render
from ggt_jax.training.recipe import Recipe
from ggt_jax.training.task import graph_batches, initial_variables, make_task
from streetgraph.timing import measure
from streetgraph.training.step import initial_state
from streetgraph.training.stepping import take_steps

STEPS_PER_CALL = 2


def random_graphs(count: int, seed: int = 0) -> TileGraphs:
    """Trees of 5 to 9 nodes. Shapes are fixed, so the models' speed does not depend on the data."""
    random = np.random.default_rng(seed)
    return stack_graphs(
        (
            (random.uniform(-1, 1, (size, 2)), [(random.integers(i), i) for i in range(1, size)])
            for size in random.integers(5, 10, count)
        ),
        capacity=9,
    )


@contextlib.contextmanager
def training_call(
    model: TileModel, graphs: TileGraphs, batch_size: int
) -> Iterator[Callable[[], Any]]:
    """A call that takes `STEPS_PER_CALL` steps, with shuffling, ordering and drawing included."""
    task = make_task("ggt", model, Recipe(batch_size), 250_000, graphs)
    batches = graph_batches(model, graphs, batch_size, 0)
    taken: Any = take_steps(task, initial_state(task, 0), batches, range(sys.maxsize), 0)
    with contextlib.closing(taken):
        yield lambda: [next(taken)[2] for _ in range(STEPS_PER_CALL)]


def decoding_call(model: TileModel, graphs: TileGraphs) -> Callable[[], Any]:
    """A call that decodes one batch, all of its steps, from host images to host graphs."""
    variables = jax.jit(initial_variables, static_argnums=0)(model, jax.random.key(0))
    images = np.asarray(jax.jit(jax.vmap(render))(graphs))
    return functools.partial(TileReader(model, variables, len(images)), images)


def run_benchmark(
    graphs: TileGraphs, batch_size: int, seconds: float, settings: dict[str, Any]
) -> dict[str, Any]:
    """Rates, each with the seconds of its first call. `settings` change the model's config."""
    model = build_model("ggt", {"max_nodes": graphs.capacity, **settings})
    batch = graphs.take(np.arange(batch_size) % len(graphs.nodes))
    with training_call(model, graphs, batch_size) as call:
        rates = {"train_tiles": measure(call, STEPS_PER_CALL * batch_size, seconds)}
    rates["decode_tiles"] = measure(decoding_call(model, batch), batch_size, seconds)
    others = batch.take(np.roll(np.arange(batch_size), 1))
    for method in METHODS:
        distances = functools.partial(streetmover, batch, others, method)
        rates[f"streetmover_{method}_pairs"] = measure(distances, batch_size, seconds / 3)
    results: dict[str, Any] = {
        "device": jax.devices()[0].device_kind,
        "devices": jax.device_count(),
        "batch_size": batch_size,
    }
    for name, rate in rates.items():
        results[f"{name}_per_second"] = rate.per_second
        results[f"{name.rpartition('_')[0]}_first_call_seconds"] = rate.first_call_seconds
    return results

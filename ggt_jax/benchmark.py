"""The road models' work for benchmarks, through the code that the commands run."""

import functools

import jax
import numpy as np

from ggt_jax.graphs import TileGraphs, stack_graphs
from ggt_jax.models.base import TileModel
from ggt_jax.models.catalogue import TileReader
from ggt_jax.models.decoding import decode
from ggt_jax.tiles.rendering import render
from ggt_jax.training.recipe import Recipe
from ggt_jax.training.task import graph_batches, initial_variables, make_task
from streetgraph.benchmarking import work
from streetgraph.benchmarking.work import Work
from streetgraph.layers import round_kernels
from streetgraph.training.task import Task

_PAPER_STEPS = 250_000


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


def cycled(graphs: TileGraphs, count: int) -> TileGraphs:
    """`count` of the graphs, repeated if there are too few."""
    return graphs.take(np.arange(count) % len(graphs.nodes))


def paper_task(model: TileModel, graphs: TileGraphs) -> Task:
    return make_task("benchmark", model, Recipe(), _PAPER_STEPS, graphs)


def training_work(model: TileModel, graphs: TileGraphs, batch_size: int) -> Work:
    """Steps of the paper's recipe, with shuffling, ordering and drawing included."""
    batches = graph_batches(model, graphs, batch_size, 0)
    return work.training_work(paper_task(model, graphs), batches, "tiles")


def decoding_work(model: TileModel, graphs: TileGraphs, from_host: bool = True) -> Work:
    """One batch with random weights, to graphs on the host. The images start there or not."""
    variables = jax.jit(initial_variables, static_argnums=0)(model, jax.random.key(0))
    images = jax.jit(jax.vmap(render))(graphs)
    read = functools.partial(decode, model, round_kernels(variables, model.config.dtype))
    # A model that stops early skips an unknown share of its products.
    flops = None if model.stops_early else functools.partial(work.product_flops, read, images)
    if from_host:
        call = functools.partial(TileReader(model, variables, len(images)), np.asarray(images))
        return Work(call, len(images), "tiles", flops)
    return Work(lambda: jax.device_get(read(images)), len(images), "tiles", flops)

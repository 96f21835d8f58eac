"""Any road model as a task for the trainer. Batches are graphs; the step draws the images."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from etils import epath

from ggt_jax.graphs import TileGraphs, empty_graphs
from ggt_jax.metrics.tile_scores import evaluate
from ggt_jax.models.base import TileModel
from ggt_jax.models.catalogue import ROLE, TileReader, build_model
from ggt_jax.tiles.damage import render_damaged
from ggt_jax.tiles.ordering import SYMMETRIES, apply_symmetry
from ggt_jax.tiles.rendering import render
from ggt_jax.tiles.spec import IMAGE_SIZE
from ggt_jax.tiles.tile_set import TileSet
from ggt_jax.training.optimizers import make_optimizer
from ggt_jax.training.recipe import Recipe
from ggt_jax.training.warm_start import warm_started
from streetgraph.training.batches import Batches, shuffled_batches
from streetgraph.training.task import Batch, ModelState, Objective, Params, Task
from streetgraph.weights import ModelSpec, load_weights

_EMPTIED_SHARE = 0.03


def train(
    name: str,
    tiles: TileSet,
    workdir: epath.PathLike,
    steps: int,
    recipe: Recipe,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    validate_every: int = 1000,
    init: epath.PathLike | None = None,
) -> dict[str, float]:
    """Trains, or resumes, the model called `name`. `settings` change its config.

    `init` is a weights file or work directory whose matching layers are the starting point.
    """
    from streetgraph.training import loop  # Orbax takes seconds to import.

    of_tiles = {"max_nodes": tiles.spec.max_nodes, "tile_metres": float(tiles.spec.metres)}
    model = build_model(name, {**of_tiles, **(settings or {})})
    task = make_task(name, model, recipe, steps, tiles.split("validation"))
    if init is not None:
        task = warm_started(task, load_weights(init).variables, init)
    batches = graph_batches(model, tiles.split("train"), recipe.batch_size, seed)
    identity = {"dataset": tiles.name, **dataclasses.asdict(recipe)}
    run = loop.RunConfig(workdir, steps, seed, validate_every, settings=identity)
    return loop.train(task, batches, run)


def initial_variables(model: TileModel, key: jax.Array) -> dict[str, Any]:
    graphs = jax.tree.map(jnp.asarray, empty_graphs(1, 2))
    images = jnp.zeros((1, IMAGE_SIZE, IMAGE_SIZE))
    return dict(model.init(key, images, graphs, key, False, method="loss"))


def make_task(
    name: str, model: TileModel, recipe: Recipe, steps: int, held_out: TileGraphs
) -> Task:
    """Selection is by exact StreetMover on clean images of the `held_out` graphs."""
    sample = held_out.sample(recipe.validation_tiles)

    def init(key: jax.Array) -> tuple[Params, ModelState]:
        variables = initial_variables(model, key)
        return variables.pop("params"), variables

    def loss(params: Params, state: ModelState, batch: Batch, key: jax.Array) -> Any:
        graphs, layout = batch
        example_key, model_key = jax.random.split(key)
        images, graphs = _examples(graphs, example_key, recipe, model.config.tile_metres)
        variables = {"params": params, **state}
        result: Any = model.apply(
            variables, images, graphs, model_key, True, layout, method="loss", mutable=list(state)
        )
        (total, parts), new_state = result
        return total, (new_state, parts)

    def validate(params: Params, state: ModelState) -> dict[str, float]:
        reader = TileReader(model, {"params": params, **state})
        return evaluate(reader, sample, {"streetmover_exact": "exact"})

    return Task(
        spec=ModelSpec(name, ROLE, dataclasses.asdict(model.config)),
        init=init,
        objectives=(Objective(loss, make_optimizer(recipe, steps)),),
        validate=validate,
        select_by="streetmover_exact",
    )


def graph_batches(model: TileModel, graphs: TileGraphs, batch_size: int, seed: int) -> Batches:
    """Batches of graphs of like size."""
    groups = [group for _, group in graphs.by_size()]
    sources = [shuffled_batches(group, batch_size, seed) for group in groups]
    # A dense tile teaches more than a sparse one, and its image costs no more to encode.
    shares = np.array([(group.node_count**1.5).sum() for group in groups])

    def batch(step: int) -> Batch:
        group = np.random.default_rng([seed, step]).choice(len(groups), p=shares / shares.sum())
        return model.arrange(sources[group](step))

    return batch


def _examples(
    graphs: TileGraphs, key: jax.Array, recipe: Recipe, tile_metres: float
) -> tuple[jax.Array, TileGraphs]:
    symmetry_key, empty_key, damage_key = jax.random.split(key, 3)
    batch = graphs.node_count.shape
    if recipe.augment:
        symmetries = jax.random.randint(symmetry_key, batch, 0, SYMMETRIES)
        graphs = jax.vmap(apply_symmetry)(graphs, symmetries)
    if not recipe.damage:
        return jax.vmap(render)(graphs), graphs
    # Datasets hold no tile without a road, but masks do, and those have flaws as well.
    kept = jax.random.uniform(empty_key, batch) > _EMPTIED_SHARE
    graphs = jax.vmap(lambda graph, keep: jax.tree.map(lambda x: x * keep, graph))(graphs, kept)
    return render_damaged(graphs, damage_key, tile_metres), graphs

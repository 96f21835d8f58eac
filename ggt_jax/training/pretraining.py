"""Pre-trains the paper's encoder as an autoencoder (section 2.2), or a denoising one (A.4)."""

import dataclasses
import math
from typing import Any

import jax
import jax.numpy as jnp
from etils import epath

from ggt_jax.graphs import TileGraphs
from ggt_jax.models.paper.autoencoder import Autoencoder
from ggt_jax.tiles.noise import MAX_SHARE, add_noise
from ggt_jax.tiles.rendering import render
from ggt_jax.tiles.spec import IMAGE_SIZE
from ggt_jax.tiles.tile_set import TileSet
from ggt_jax.training.optimizers import make_optimizer
from ggt_jax.training.recipe import Recipe
from streetgraph.training import loop
from streetgraph.training.batches import shuffled_batches
from streetgraph.training.task import ModelState, Objective, Params, Task
from streetgraph.weights import ModelSpec

ROLE = "road_encoder"
_RECIPE = Recipe(
    learning_rate=1e-2, weight_decay=0.0, warmup_steps=10, schedule="linear", validation_tiles=256
)


def pretrain(
    tiles: TileSet,
    workdir: epath.PathLike,
    training_tiles: int,
    denoising: bool = False,
    batch_size: int = _RECIPE.batch_size,
    seed: int = 0,
) -> dict[str, float]:
    """Trains, or resumes, an autoencoder. `workdir` can then be the `init` of a paper model."""
    recipe = dataclasses.replace(_RECIPE, batch_size=batch_size)
    steps = math.ceil(training_tiles / batch_size)
    task = make_task(recipe, steps, denoising, tiles.split("validation"))
    identity = {"dataset": tiles.name, "batch_size": batch_size}
    run = loop.RunConfig(workdir, steps, seed, settings=identity)
    return loop.train(task, shuffled_batches(tiles.split("train"), batch_size, seed), run)


def make_task(recipe: Recipe, steps: int, denoising: bool, held_out: TileGraphs) -> Task:
    """The loss is the mean squared error against the clean image."""
    model = Autoencoder()

    def init(key: jax.Array) -> tuple[Params, ModelState]:
        variables = dict(model.init(key, jnp.zeros((1, IMAGE_SIZE, IMAGE_SIZE)), False))
        return variables.pop("params"), variables

    def loss(
        params: Params, state: ModelState, graphs: TileGraphs, key: jax.Array, training: bool = True
    ) -> Any:
        clean = seen = jax.vmap(render)(graphs)
        if denoising:
            share_key, noise_key = jax.random.split(key)
            shares = jax.random.uniform(share_key, (len(clean), 1, 1), maxval=MAX_SHARE)
            seen = add_noise(clean, noise_key, shares)
        result: Any = model.apply({"params": params, **state}, seen, training, mutable=list(state))
        return jnp.square(result[0] - clean).mean(), (result[1], {})

    @jax.jit
    def validate(params: Params, state: ModelState) -> dict[str, Any]:
        sample = jax.tree.map(jnp.asarray, held_out.sample(recipe.validation_tiles))
        return {"squared_error": loss(params, state, sample, jax.random.key(0), False)[0]}

    return Task(
        spec=ModelSpec("autoencoder", ROLE, {"denoising": denoising}),
        init=init,
        objectives=(Objective(loss, make_optimizer(recipe, steps)),),
        validate=validate,
        select_by="squared_error",
    )

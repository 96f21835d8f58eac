"""Any road model as a task for the trainer. Batches are graphs; the step draws the images."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from etils import epath

from ggt_jax.graphs import TileGraphs, empty_graphs
from ggt_jax.imagery.sheets import SheetSet, stack_sheets
from ggt_jax.metrics.tile_scores import evaluate
from ggt_jax.models.base import TileModel
from ggt_jax.models.catalogue import ROLE, SHIPPED, TileReader, build_model
from ggt_jax.models.grounded.model import Grounded
from ggt_jax.tiles.gaps import render_with_gaps
from ggt_jax.tiles.ordering import SYMMETRIES, apply_symmetry
from ggt_jax.tiles.rendering import render
from ggt_jax.tiles.spec import IMAGE_SIZE
from ggt_jax.tiles.tile_set import TileSet
from ggt_jax.tiles.windows import window_segments
from ggt_jax.training.optimizers import make_optimizer
from ggt_jax.training.recipe import Recipe
from ggt_jax.training.warm_start import starting_variables, warm_started
from ggt_jax.training.windows import WindowMaker, window_batches
from streetgraph.errors import UserError
from streetgraph.training.batches import Batches, shuffled_batches
from streetgraph.training.task import Batch, ModelState, Objective, Params, Task
from streetgraph.weights import ModelSpec

# (batch, key) to (images, graphs, the model's layout).
Examples = Callable[[Batch, jax.Array], tuple[jax.Array, TileGraphs, Any]]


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
    errors: SheetSet | None = None,
) -> dict[str, float]:
    """Trains, or resumes, the model called `name`. `settings` change its config.

    `init` is a weights file, a work directory or "shipped": its matching layers are the start.
    `errors` is real segmenter output, to mix with the drawn windows.
    """
    from streetgraph.training import loop  # Orbax takes seconds to import.

    spec = tiles.spec
    of_tiles = {"max_nodes": spec.decoded_nodes, "tile_metres": spec.decoded_metres}
    model = build_model(name, {**of_tiles, **(settings or {})})
    identity = {"dataset": tiles.name, **dataclasses.asdict(recipe)}
    if recipe.damage == "segmenter":
        task, batches = _on_windows(name, model, tiles, errors, recipe, steps, seed)
        identity["errors"] = errors and errors.name
    elif errors is not None:
        raise UserError("--errors is for --damage=segmenter: add that, or --flagfile=grounded")
    else:
        task = make_task(name, model, recipe, steps, tiles.split("validation"))
        batches = graph_batches(model, tiles.split("train"), recipe.batch_size, seed)
    if init is not None:
        task = warm_started(task, starting_variables(init, SHIPPED), init)
    run = loop.RunConfig(workdir, steps, seed, validate_every, settings=identity)
    return loop.train(task, batches, run)


def initial_variables(model: TileModel, key: jax.Array) -> dict[str, Any]:
    graphs = jax.tree.map(jnp.asarray, empty_graphs(1, 2))
    images = jnp.zeros((1, IMAGE_SIZE, IMAGE_SIZE))
    return dict(model.init(key, images, graphs, key, False, method="loss"))


def make_task(
    name: str,
    model: TileModel,
    recipe: Recipe,
    steps: int,
    held_out: TileGraphs,
    examples: Examples | None = None,
) -> Task:
    """Selection is by exact StreetMover on clean images of the `held_out` graphs."""
    sample = held_out.sample(recipe.validation_tiles)
    draw = examples or functools.partial(_tile_examples, recipe)

    def init(key: jax.Array) -> tuple[Params, ModelState]:
        variables = initial_variables(model, key)
        return variables.pop("params"), variables

    def loss(params: Params, state: ModelState, batch: Batch, key: jax.Array) -> Any:
        example_key, model_key = jax.random.split(key)
        images, graphs, layout = draw(batch, example_key)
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
    shuffled = shuffled_batches(graphs, batch_size, seed)
    return lambda step: model.arrange(shuffled(step))


def _tile_examples(recipe: Recipe, batch: Batch, key: jax.Array) -> tuple[jax.Array, Any, Any]:
    graphs, layout = batch
    symmetry_key, gaps_key = jax.random.split(key)
    count = len(graphs.nodes)
    if recipe.augment:
        symmetries = jax.random.randint(symmetry_key, (count,), 0, SYMMETRIES)
        graphs = jax.vmap(apply_symmetry)(graphs, symmetries)
    images = jax.vmap(render)(graphs)
    if recipe.damage == "gaps":
        spoiled = jax.vmap(render_with_gaps)(graphs, jax.random.split(gaps_key, count))
        images = jnp.where(jnp.arange(count)[:, None, None] % 2, spoiled, images)
    return images, graphs, layout


def _on_windows(
    name: str,
    model: TileModel,
    tiles: TileSet,
    errors: SheetSet | None,
    recipe: Recipe,
    steps: int,
    seed: int,
) -> tuple[Task, Batches]:
    """With `errors`, selection is by the loss on their validation sheets."""
    if not isinstance(model, Grounded):
        raise UserError(f"--damage=segmenter is for the grounded model: try gaps for {name}")
    spec = dataclasses.replace(
        tiles.spec, max_nodes=round(model.config.max_nodes * tiles.spec.zoom**2)
    )
    make = WindowMaker(spec, errors.metres_per_pixel if errors else 1.0)
    windows = window_segments(tiles.windows("train"), spec.zoom)
    plain = functools.partial(make_task, name, model, recipe, steps, tiles.split("validation"))
    if errors is None:
        batches = window_batches(windows, None, recipe.batch_size, 0, seed)
        return plain(lambda picks, key: make(picks, None, key)), batches

    task = plain(lambda batch, key: make(batch[0], batch[1], key))
    training, held_out = (stack_sheets(errors.splits[split]) for split in ("train", "validation"))
    real = max(1, round(recipe.batch_size * recipe.errors_share))
    checks = window_batches(windows, held_out, 0, recipe.batch_size, 0)
    loss = jax.jit(task.objectives[0].loss)

    def validate(params: Params, state: ModelState) -> dict[str, float]:
        resident = jax.device_put(held_out)
        results = [
            loss(params, state, (checks(step), resident), jax.random.key(step))
            for step in range(-(-recipe.validation_tiles // recipe.batch_size))
        ]
        total, (_, parts) = jax.tree.map(lambda *values: float(np.mean(values)), *results)
        parts = {f"errors_{part}": value for part, value in {"loss": total, **parts}.items()}
        return {**task.validate(params, state), **parts}

    return (
        dataclasses.replace(task, validate=validate, select_by="errors_loss", resident=training),
        window_batches(windows, training, recipe.batch_size - real, real, seed),
    )

"""The segmenter as a task for the trainer. Batches are places; the step cuts the pictures."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from etils import epath

from ggt_jax.imagery import crops
from ggt_jax.imagery.pretrained import encoder_variables
from ggt_jax.imagery.segmenter import NAME, ROLE, Segmenter, SegmenterConfig
from ggt_jax.imagery.segmenting import SHIPPED, build_segmenter, segment
from ggt_jax.imagery.sheets import Sheet, SheetSet, stack_sheets
from ggt_jax.imagery.weathering import weather
from ggt_jax.training.optimizers import make_optimizer
from ggt_jax.training.recipe import Recipe
from ggt_jax.training.warm_start import starting_variables, warm_started
from streetgraph.errors import UserError
from streetgraph.training.batches import shuffled_batches
from streetgraph.training.task import Batch, ModelState, Objective, Params, Task
from streetgraph.weights import ModelSpec

_SCALES = (0.72, 1.25)


def train(
    imagery: SheetSet,
    workdir: epath.PathLike,
    steps: int,
    recipe: Recipe,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    validate_every: int = 1000,
    init: epath.PathLike | None = None,
) -> dict[str, float]:
    """Trains, or resumes, from the weights `init` or else from an ImageNet encoder."""
    from streetgraph.training import loop  # Orbax takes seconds to import.

    model = build_segmenter(settings or {})
    unseen = held_out_scenes(imagery, model.config)
    sheets = [sheet for sheet in imagery.splits["train"] if sheet.scene not in unseen]
    if not sheets:
        raise UserError(f"fold {model.config.fold} leaves nothing to train on: add scenes")
    stack = stack_sheets(sheets)
    task = _make_task(model, recipe, steps, stack.pixels, imagery.splits["validation"])
    variables = encoder_variables() if init is None else starting_variables(init, SHIPPED)
    batches = shuffled_batches(crops.known_places(stack), recipe.batch_size, seed)
    identity = {"dataset": imagery.name, **dataclasses.asdict(recipe)}
    run = loop.RunConfig(workdir, steps, seed, validate_every, settings=identity)
    return loop.train(warm_started(task, variables, init), batches, run)


def held_out_scenes(imagery: SheetSet, config: SegmenterConfig) -> set[str]:
    """The training scenes that a segmenter of this fold does not see."""
    scenes = sorted({sheet.scene for sheet in imagery.splits["train"]})
    return set(scenes[config.fold :: config.folds]) if config.folds else set()


def evaluate(
    model: Segmenter, variables: Mapping[str, Any], sheets: Sequence[Sheet]
) -> dict[str, float]:
    """Intersection over union at a probability of one half, and cross-entropy, on known ground."""
    totals = np.zeros(4)
    for pixels in stack_sheets(sheets).pixels:
        known = pixels[..., -1] > 0
        chances = segment(model, variables, pixels[..., :3] / np.float32(255))[known]
        road, found = pixels[..., -2][known] > 0, chances > 0.5
        surprise = -np.log(np.where(road, chances, 1 - chances).clip(1e-6)).sum()
        totals += (road & found).sum(), (road | found).sum(), surprise, known.sum()
    return {"iou": totals[0] / max(totals[1], 1), "cross_entropy": totals[2] / totals[3]}


def _make_task(
    model: Segmenter, recipe: Recipe, steps: int, pixels: np.ndarray, held_out: Sequence[Sheet]
) -> Task:
    def init(key: jax.Array) -> tuple[Params, ModelState]:
        variables = dict(model.init(key, jnp.zeros((1, 16, 16, 3))))
        return variables.pop("params"), variables

    def example(pixels: jax.Array, place: jax.Array, key: jax.Array) -> Any:
        frame_key, weather_key = jax.random.split(key)
        square = crops.crop(
            pixels, crops.random_frame(place, frame_key, _SCALES), model.config.crop
        )
        return weather(square[..., :3], square[..., -1], weather_key), square[..., -2]

    def loss(params: Params, state: ModelState, batch: Batch, key: jax.Array) -> Any:
        places, resident = batch
        keys = jax.random.split(key, len(places))
        pictures, roads = jax.vmap(example, (None, 0, 0))(resident, places, keys)
        result: Any = model.apply({"params": params, **state}, pictures, True, mutable=list(state))
        logits, new_state = result
        # Plain cross-entropy keeps faint roads faint but visible, which the graph model needs.
        return optax.sigmoid_binary_cross_entropy(logits, roads).mean(), (new_state, {})

    return Task(
        spec=ModelSpec(NAME, ROLE, dataclasses.asdict(model.config)),
        init=init,
        objectives=(Objective(loss, make_optimizer(recipe, steps)),),
        validate=lambda params, state: evaluate(model, {"params": params, **state}, held_out),
        select_by="iou",
        maximise=True,
        resident=pixels,
    )

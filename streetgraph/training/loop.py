"""The training loop: steps, logs, validation, checkpoints and the best weights."""

import contextlib
import dataclasses
import logging
import math
import time
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np
import tqdm
from etils import epath
from tqdm.contrib.logging import logging_redirect_tqdm

from streetgraph import mesh
from streetgraph.atomic import naming_a_full_disk
from streetgraph.errors import UserError
from streetgraph.training.batches import Batches
from streetgraph.training.board import Board
from streetgraph.training.checkpoints import Checkpoints
from streetgraph.training.step import TrainState, initial_state
from streetgraph.training.stepping import steps_together, take_steps
from streetgraph.training.task import Measurements, Task
from streetgraph.training.workdir import claim
from streetgraph.weights import BEST_WEIGHTS, Weights, save_weights

_log = logging.getLogger(__name__)
_CHECKPOINT_SECONDS = 120


@dataclasses.dataclass(frozen=True)
class RunConfig:
    """How long to train, and where.

    Attributes:
      settings: JSON values, beyond the model's spec and the seed, that a rerun must repeat to
        resume: the dataset's name, the batch size, the learning rate.
    """

    workdir: epath.PathLike
    steps: int
    seed: int = 0
    validate_every: int = 1000
    log_every: int = 20
    settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)


def train(task: Task, batches: Batches, config: RunConfig) -> dict[str, float]:
    """Trains, or resumes, in `config.workdir`. Returns the best weights' scores and step."""
    workdir = epath.Path(config.workdir)
    run = {**dataclasses.asdict(task.spec), "seed": config.seed, **config.settings}
    with naming_a_full_disk(workdir), contextlib.ExitStack() as stack:
        stack.enter_context(claim(workdir, lock=_is_first_host()))
        checkpoints = stack.enter_context(contextlib.closing(Checkpoints(workdir, run)))
        state = initial_state(task, config.seed, jax.devices())
        state, best = checkpoints.restore(state) or (state, None)
        steps = range(int(state.step), config.steps)
        logs = workdir / "logs" if _is_first_host() else None
        board = stack.enter_context(contextlib.closing(Board(logs, steps.start + 1)))
        stack.enter_context(logging_redirect_tqdm())
        bar = stack.enter_context(
            tqdm.tqdm(total=config.steps, initial=steps.start, unit="step", disable=None)
        )
        together = math.gcd(steps_together(), config.log_every, config.validate_every)
        taken = take_steps(task, state, batches, steps, config.seed, together)
        unread: list[tuple[int, Measurements]] = []
        saved_at = time.monotonic()
        for done, state, measurements in taken:
            unread.append((done, measurements))
            validating = done % config.validate_every == 0 or done == config.steps
            if not validating and done % config.log_every:
                continue
            # Hosts must all save at the same step, and their clocks differ.
            overdue = jax.process_count() == 1 and time.monotonic() - saved_at > _CHECKPOINT_SECONDS
            saving = validating or overdue
            # The log trails the devices, so that they have work queued while it is read.
            logged = done if saving else done - config.log_every
            means = _means([values for step, values in unread if step <= logged])
            unread = [(step, values) for step, values in unread if step > logged]
            _check_finite([means, state.params if saving else None], logged, workdir)
            board.add("train", means, logged)
            bar.set_postfix(means, refresh=False)
            bar.update(max(0, logged - bar.n))
            if validating:
                best = _validate(task, state, best, workdir, board)
            if saving:
                checkpoints.save(state, best)
                board.flush()
                saved_at = time.monotonic()
        return best or _validate(task, state, None, workdir, board)


def _is_first_host() -> bool:
    return jax.process_index() == 0


def _means(measurements: Sequence[Measurements]) -> dict[str, float]:
    steps = jax.device_get(measurements)
    names = dict.fromkeys(name for step in steps for name in step)
    return {name: float(np.mean([step[name] for step in steps if name in step])) for name in names}


def _check_finite(values: Any, step: int, workdir: epath.Path) -> None:
    if not all(np.isfinite(value).all() for value in jax.tree.leaves(values)):
        raise UserError(
            f"the loss stopped being finite by step {step}; {workdir} keeps the last good "
            "checkpoint: check the data, or lower --learning_rate in a new --workdir"
        )


def _validate(
    task: Task,
    state: TrainState,
    best: dict[str, float] | None,
    workdir: epath.Path,
    board: Board,
) -> dict[str, float]:
    """Scores the state, and writes its weights if they beat `best`. Returns the new best."""
    step = int(state.step)
    own = jax.tree.map(lambda array: array.addressable_data(0), (state.params, state.model_state))
    params, model_state = jax.device_put(own, mesh.replicated())
    scores = {name: float(x) for name, x in task.validate(params, model_state).items()}
    board.add("validation", scores, step)
    _log.info("step %d: %s", step, ", ".join(f"{name} {x:.4g}" for name, x in scores.items()))
    if best is not None and not math.isnan(best[task.select_by]):
        gain = (scores[task.select_by] - best[task.select_by]) * (1 if task.maximise else -1)
        if not gain >= 0:
            return best
    if _is_first_host():
        save_weights(workdir / BEST_WEIGHTS, Weights(task.spec, params, model_state))
    return {**scores, "step": step}

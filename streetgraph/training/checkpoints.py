"""Resumable state in Orbax, stored with the description of the run it belongs to."""

import json
from collections.abc import Mapping
from typing import Any

import jax
import orbax.checkpoint as ocp
from etils import epath
from flax import traverse_util

from streetgraph.errors import UserError
from streetgraph.training.step import TrainState
from streetgraph.weights import check_format_version

FORMAT_VERSION = 1


class Checkpoints:
    """The checkpoints of one run. `run` holds the JSON values that make it that run."""

    def __init__(self, workdir: epath.Path, run: Mapping[str, Any]) -> None:
        self._workdir = workdir
        self._run = json.loads(json.dumps(run))
        options = ocp.CheckpointManagerOptions(
            max_to_keep=2, cleanup_tmp_directories=True, enable_async_checkpointing=False
        )
        absolute = workdir if workdir.is_absolute() else workdir.resolve()  # Which breaks gs://.
        self._manager = ocp.CheckpointManager(absolute / "checkpoints", options=options)

    def save(self, state: TrainState, best: Mapping[str, float] | None) -> None:
        """Stores `state` and the best validation scores so far."""
        record = {"format_version": FORMAT_VERSION, "run": self._run, "best": best}
        items = ocp.args.Composite(
            state=ocp.args.StandardSave(state), record=ocp.args.JsonSave(record)
        )
        self._manager.save(int(state.step), args=items, force=True)

    def restore(self, like: TrainState) -> tuple[TrainState, dict[str, float] | None] | None:
        """The latest state and best scores, on however many devices there are now."""
        step = self._manager.latest_step()
        if step is None:
            return None
        record = self._read(step, "record", ocp.args.JsonRestore())
        if not isinstance(record, dict) or "format_version" not in record:
            raise self._unreadable(step)
        check_format_version(self._workdir, record["format_version"], FORMAT_VERSION)
        self._check_same_run(record["run"])
        target = jax.tree.map(
            lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=x.sharding), like
        )
        return self._read(step, "state", ocp.args.StandardRestore(target)), record["best"]

    def close(self) -> None:
        self._manager.close()

    def _read(self, step: int, item: str, how: ocp.args.CheckpointArgs) -> Any:
        try:
            return self._manager.restore(step, args=ocp.args.Composite(**{item: how}))[item]
        except Exception as error:  # Orbax and TensorStore raise a bare Exception on bad bytes.
            raise self._unreadable(step) from error

    def _unreadable(self, step: int) -> UserError:
        return UserError(
            f"{self._manager.directory / str(step)} is damaged or is not a Streetgraph "
            "checkpoint: move it away to resume from the one before"
        )

    def _check_same_run(self, stored_run: Mapping[str, Any]) -> None:
        stored = traverse_util.flatten_dict(stored_run)
        asked = traverse_util.flatten_dict(self._run)
        for key in [*asked, *stored]:
            if stored.get(key) != asked.get(key):
                raise UserError(
                    f"{self._workdir} holds another run ({key[-1]} is {stored.get(key)}, not "
                    f"{asked.get(key)}): repeat its settings to resume, or choose a new --workdir"
                )

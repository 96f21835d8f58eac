"""Starts a task from arrays that were trained before."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
from etils import epath
from flax import traverse_util

from streetgraph.errors import UserError
from streetgraph.training.task import ModelState, Params, Task
from streetgraph.weights import load_weights


def starting_variables(init: epath.PathLike, shipped: str) -> dict[str, Any]:
    """Those of a weights file or work directory; the word "shipped" stands for `shipped`."""
    return load_weights(shipped if init == "shipped" else init).variables


def warm_started(task: Task, variables: Mapping[str, Any], source: object) -> Task:
    """The task, starting from each of the `variables` whose path and shape its model has."""
    given = traverse_util.flatten_dict(variables)

    def init(key: jax.Array) -> tuple[Params, ModelState]:
        params, state = task.init(key)
        fresh = traverse_util.flatten_dict({"params": params, **state})
        fitting = {
            path: jnp.asarray(given[path], array.dtype)
            for path, array in fresh.items()
            if path in given and given[path].shape == array.shape
        }
        if not fitting:
            raise UserError(f"{source} shares no layer with {task.spec.name}: check --init")
        merged = traverse_util.unflatten_dict({**fresh, **fitting})
        return merged.pop("params"), merged

    return dataclasses.replace(task, init=init)

"""Runs a fixed-shape device function over any number of rows."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from streetgraph import mesh


def map_in_batches(function: Callable[..., Any], batch_size: int, *arguments: Any) -> Any:
    """Applies `function` to slices of the leading axis and joins the results on the host.

    The last batch is padded with copies of its final row, so that one compilation serves all.
    """
    rows = len(jax.tree.leaves(arguments)[0])
    batch_size += -batch_size % jax.device_count()
    sharding = mesh.split_by_batch()
    results = []
    for start in range(0, rows, batch_size):
        index = np.minimum(np.arange(start, start + batch_size), rows - 1)
        batch = jax.tree.map(lambda array, index=index: np.asarray(array)[index], arguments)
        results.append(function(*jax.device_put(batch, sharding)))
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:rows], *results)

"""Runs a fixed-shape device function over any number of rows."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import jax
import numpy as np

from streetgraph import mesh

Item = TypeVar("Item")


def in_groups(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """Lists of `size` items; the last may be shorter."""
    remaining = iter(items)
    while group := list(itertools.islice(remaining, size)):
        yield group


def stack(trees: Iterable[Any]) -> Any:
    """Joins trees of arrays along a new leading axis."""
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)


def map_in_batches(function: Callable[..., Any], batch_size: int, *arguments: Any) -> Any:
    """Applies `function` to slices of the leading axis and joins the results on the host.

    The last batch is padded with copies of its final row, so that one compilation serves all.
    """
    rows = len(jax.tree.leaves(arguments)[0])
    batch_size += -batch_size % jax.local_device_count()
    sharding = mesh.split_by_batch()
    results = []
    for start in range(0, rows, batch_size):
        end = start + batch_size
        index = slice(start, end) if end <= rows else np.arange(start, end).clip(max=rows - 1)
        batch = jax.tree.map(lambda array, index=index: np.asarray(array)[index], arguments)
        results.append(function(*jax.device_put(batch, sharding)))
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:rows], *results)

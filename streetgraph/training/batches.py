"""Input as a pure function of the step number, which is what makes resuming exact."""

import functools
from collections.abc import Callable

import jax
import numpy as np

from streetgraph.training.task import Batch

Batches = Callable[[int], Batch]


def shuffled_indices(examples: int, batch_size: int, seed: int) -> Callable[[int], np.ndarray]:
    """Step number to row indices. Every epoch is a fresh permutation of all the examples."""

    @functools.lru_cache(maxsize=2)
    def permutation(epoch: int) -> np.ndarray:
        return np.random.default_rng([seed, epoch]).permutation(examples)

    def indices(step: int) -> np.ndarray:
        epochs, places = np.divmod(step * batch_size + np.arange(batch_size), examples)
        return np.concatenate(
            [permutation(int(epoch))[places[epochs == epoch]] for epoch in np.unique(epochs)]
        )

    return indices


def shuffled_batches(arrays: Batch, batch_size: int, seed: int) -> Batches:
    """Batches from a tree of in-memory arrays that share their leading axis."""
    indices = shuffled_indices(len(jax.tree.leaves(arrays)[0]), batch_size, seed)

    def batch(step: int) -> Batch:
        rows = indices(step)
        return jax.tree.map(lambda array: array[rows], arrays)

    return batch

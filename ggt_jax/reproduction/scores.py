"""The measurements that the experiments share."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import numpy as np
from etils import epath

from ggt_jax.graphs import TileGraphs
from ggt_jax.metrics.tile_scores import evaluate
from ggt_jax.models.base import TileModel
from ggt_jax.models.catalogue import ROLE, TileReader, build_model
from ggt_jax.tiles.noise import add_noise
from ggt_jax.tiles.rendering import render
from streetgraph.batching import map_in_batches
from streetgraph.weights import load_by_role

Read = Callable[[np.ndarray], TileGraphs]
EXACT = {"streetmover": "exact"}
BOTH_STREETMOVERS = {**EXACT, "streetmover_paper": "paper"}
TILES_PER_BATCH = 256


class Trained(NamedTuple):
    name: str
    model: TileModel
    variables: Mapping[str, Any]

    def reader(self) -> Read:
        return TileReader(self.model, self.variables, TILES_PER_BATCH)


def load_trained(checkpoint: epath.PathLike) -> Trained:
    weights = load_by_role([checkpoint], {ROLE: checkpoint})[ROLE]
    name = weights.spec.name
    return Trained(name, build_model(name, weights.spec.config), weights.variables)


def with_noise(images: np.ndarray, share: float) -> np.ndarray:
    """The same blotches on every call, so that all models meet the same inputs."""
    return np.asarray(add_noise(images, jax.random.key(0), share))


def noisy_streetmover(read: Read, truth: TileGraphs, share: float) -> float:
    """Exact StreetMover when that `share` of the input's pixels is flipped."""
    return evaluate(lambda images: read(with_noise(images, share)), truth, EXACT)["streetmover"]


def validation_losses(trained: Trained, graphs: TileGraphs) -> dict[str, float]:
    """Equation 5, averaged over each tile's real steps and over its padded ones."""
    losses = functools.partial(_tile_losses, trained.model, jax.device_put(trained.variables))
    real, parts = map_in_batches(losses, TILES_PER_BATCH, graphs)
    return {"loss": float(real.mean()), "loss_padded": float(parts["padded"].mean())}


@functools.partial(jax.jit, static_argnums=0)
def _tile_losses(model: TileModel, variables: Mapping[str, Any], graphs: TileGraphs) -> Any:
    def tile_loss(graph: TileGraphs) -> Any:
        alone = render(graph)[None], graph.take(None)
        return model.apply(variables, *alone, jax.random.key(0), False, method="loss")

    return jax.vmap(tile_loss)(graphs)

"""Models by name, and trained ones from their weights."""

import functools
from collections.abc import Iterable, Mapping
from importlib import resources
from typing import Any

import jax
import numpy as np
from etils import epath

from ggt_jax.graphs import Decoded
from ggt_jax.models.base import ModelConfig, TileModel
from ggt_jax.models.configuring import configure
from ggt_jax.models.decoding import decode
from ggt_jax.models.grounded.model import Grounded, GroundedConfig
from ggt_jax.models.paper.catalogue import MODELS as PAPER_MODELS
from streetgraph import mesh
from streetgraph.batching import map_in_batches
from streetgraph.errors import UserError
from streetgraph.layers import round_kernels
from streetgraph.weights import load_by_role

ROLE = "road_graph"
MODELS: dict[str, tuple[type[TileModel], type[ModelConfig]]] = {
    **PAPER_MODELS,
    "grounded": (Grounded, GroundedConfig),
}
SHIPPED = str(resources.files("ggt_jax") / "weights" / "grounded.safetensors")
_TILES_PER_BATCH = 64


def build_model(name: str, settings: Mapping[str, Any]) -> TileModel:
    """The model called `name`, with `settings` in place of its config's defaults."""
    if name not in MODELS:
        raise UserError(f"no road model is called {name!r}: choose from {', '.join(MODELS)}")
    model, config = MODELS[name]
    return model(configure(config, name, settings))


class TileReader:
    """A trained model, seen only as a function from tile images to graphs."""

    def __init__(
        self, model: TileModel, variables: Mapping[str, Any], batch_size: int = _TILES_PER_BATCH
    ) -> None:
        self.tile_metres: float = model.config.tile_metres
        rounded = jax.device_put(round_kernels(variables, model.config.dtype), mesh.replicated())
        self._decode = functools.partial(decode, model, rounded)
        self._batch_size = batch_size

    def __call__(self, images: np.ndarray) -> Decoded:
        # Tiles with as much road take about as many steps, so they go in a batch together.
        order = np.argsort(images.sum(axis=(1, 2)), kind="stable")
        decoded = map_in_batches(self._decode, self._batch_size, images[order])
        restored = np.argsort(order)
        return jax.tree.map(lambda array: array[restored], decoded)


def load_reader(checkpoints: Iterable[epath.PathLike] = ()) -> TileReader:
    """The road model among `checkpoints`, or the shipped one."""
    weights = load_by_role(checkpoints, {ROLE: SHIPPED})[ROLE]
    model = build_model(weights.spec.name, weights.spec.config)
    return TileReader(model, weights.variables)

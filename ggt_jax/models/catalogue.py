"""Models by name, and trained ones from their weights."""

import functools
from collections.abc import Iterable, Mapping
from importlib import resources
from typing import Any

import jax
import numpy as np
from etils import epath

from ggt_jax.graphs import TileGraphs
from ggt_jax.models.base import ModelConfig, TileModel
from ggt_jax.models.configuring import configure
from ggt_jax.models.decoding import decode
from ggt_jax.models.grounded.model import Grounded, GroundedConfig, centreline_logits
from ggt_jax.models.paper.catalogue import MODELS as PAPER_MODELS
from streetgraph import mesh
from streetgraph.batching import map_in_batches
from streetgraph.errors import UserError
from streetgraph.layers import round_kernels
from streetgraph.weights import Weights, load_by_role

ROLE = "road_graph"
MODELS: dict[str, tuple[type[TileModel], type[ModelConfig]]] = {
    **PAPER_MODELS,
    "grounded": (Grounded, GroundedConfig),
}
SHIPPED = str(resources.files("ggt_jax") / "weights" / "grounded.safetensors")


def build_model(name: str, settings: Mapping[str, Any]) -> TileModel:
    """The model called `name`, with `settings` in place of its config's defaults."""
    if name not in MODELS:
        raise UserError(f"no road model is called {name!r}: choose from {', '.join(MODELS)}")
    model, config = MODELS[name]
    return model(configure(config, name, settings))


class TileReader:
    """A trained model, seen only as a function from tile images to graphs."""

    def __init__(
        self, model: TileModel, variables: Mapping[str, Any], batch_size: int | None = None
    ) -> None:
        self.tile_metres: float = model.config.tile_metres
        self._model = model
        rounded = round_kernels(variables, model.config.dtype)
        self._variables = jax.device_put(rounded, mesh.replicated())
        # A CPU loads every weight at every step, but a batch runs until its fullest tile is done.
        on_cpu = 64 if model.stops_early else 256
        self._batch_size = batch_size or (on_cpu if mesh.on_cpu() else 1024)

    @classmethod
    def of(cls, weights: Weights, batch_size: int | None = None) -> "TileReader":
        model = build_model(weights.spec.name, weights.spec.config)
        return cls(model, weights.variables, batch_size)

    def __call__(self, images: np.ndarray) -> TileGraphs:
        return self.decode(images, images.sum(axis=(1, 2)))

    def survey(self, image: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """For a whole map: (a grid to cut `decode`'s inputs from, its centrelines if any)."""
        if not isinstance(self._model, Grounded):
            return image, None
        return jax.device_get(_survey(self._model, self._variables, image))

    def decode(self, inputs: np.ndarray, road_amounts: np.ndarray) -> TileGraphs:
        # Tiles with as much road take about as many steps, so they go in a batch together.
        order = np.argsort(road_amounts, kind="stable")
        read = functools.partial(decode, self._model, self._variables)
        decoded = map_in_batches(read, self._batch_size, inputs[order])
        restored = np.argsort(order)
        return jax.tree.map(lambda array: array[restored], decoded)


def load_reader(checkpoints: Iterable[epath.PathLike] = ()) -> TileReader:
    """The road model among `checkpoints`, or the shipped one."""
    return TileReader.of(load_by_role(checkpoints, {ROLE: SHIPPED})[ROLE])


@functools.partial(jax.jit, static_argnums=0)
def _survey(model: Grounded, variables: Mapping[str, Any], image: jax.Array) -> Any:
    grid: Any = model.apply(variables, image[None], method="survey")
    return grid[0], jax.nn.sigmoid(centreline_logits(grid))[0]

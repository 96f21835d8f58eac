"""A trained segmenter, as a function from a picture to road probabilities."""

import functools
from collections.abc import Callable, Mapping
from importlib import resources
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ggt_jax.imagery.segmenter import NAME, Segmenter, SegmenterConfig
from ggt_jax.models.configuring import configure
from streetgraph.errors import UserError
from streetgraph.weights import Weights

SHIPPED = str(resources.files("ggt_jax") / "weights" / "segmenter.safetensors")
_SIDE_MULTIPLE = 16
# (transpose, flip rows, flip columns), in an order whose every start is well mixed.
_VIEWS = ((0, 0, 0), (1, 1, 0), (0, 1, 1), (1, 0, 1), (0, 1, 0), (1, 0, 0), (0, 0, 1), (1, 1, 1))


def build_segmenter(settings: Mapping[str, Any]) -> Segmenter:
    config = configure(SegmenterConfig, NAME, settings)
    if config.stages > 3 or config.fold >= max(config.folds, 1):
        raise UserError("the segmenter's stages must be 1 to 3, and its fold less than its folds")
    if config.crop % _SIDE_MULTIPLE:
        raise UserError(f"the segmenter's crop must be a multiple of {_SIDE_MULTIPLE}")
    return Segmenter(config)


def segmenter_of(weights: Weights, views: int = 1) -> Callable[[Any], np.ndarray]:
    """`segment` with these weights."""
    model = build_segmenter(weights.spec.config)
    return functools.partial(segment, model, jax.device_put(weights.variables), views=views)


def segment(
    model: Segmenter, variables: Mapping[str, Any], picture: Any, views: int = 1
) -> Float[np.ndarray, "rows columns"]:
    """Road probabilities for RGB in [0, 1], averaged over up to 8 turned and mirrored `views`."""
    rows, columns, _ = picture.shape
    side = -(-max(rows, columns) // _SIDE_MULTIPLE) * _SIDE_MULTIPLE
    square = np.pad(picture, ((0, side - rows), (0, side - columns), (0, 0)))
    total = np.zeros((side, side), np.float32)
    for transposed, down, across in _VIEWS[:views]:
        flips = np.s_[:: 1 - 2 * down, :: 1 - 2 * across]
        seen = np.asarray(_probabilities(model, variables, square[flips].swapaxes(0, transposed)))
        total += seen.swapaxes(0, transposed)[flips]
    return total[:rows, :columns] / views


@functools.partial(jax.jit, static_argnums=0)
def _probabilities(model: Segmenter, variables: Mapping[str, Any], picture: Array) -> Array:
    return jax.nn.sigmoid(jnp.asarray(model.apply(variables, picture[None]))[0])

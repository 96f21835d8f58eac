"""Anchors, and boxes as offsets from them. All boxes are fractions of the photo."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from civic_jax.boxes import corners, sides

_SIZES = (0.05, 0.1, 0.2, 0.4, 0.75)
_ASPECTS = (0.5, 1.0, 2.0)
ANCHORS_PER_CELL = len(_SIZES) * len(_ASPECTS)
# Brings offsets to about unit size.
_WEIGHTS = np.array([10, 10, 5, 5], np.float32)
_SMALLEST_SIDE = 1e-3
_MOST_LOG_GROWTH = 4.0

Boxes = Float[Array, "*boxes 4"]


def anchors(side: int) -> Float[np.ndarray, "anchors 4"]:
    """Those of each cell of a square map, row by row, clipped to the photo."""
    steps = (np.arange(side) + 0.5) / side
    shapes = [(size * aspect**0.5, size / aspect**0.5) for size in _SIZES for aspect in _ASPECTS]
    centred = [(x, y, *shape) for y in steps for x in steps for shape in shapes]
    return corners(np.array(centred, np.float32)).clip(0, 1)


def encode(boxes: Boxes, references: Boxes) -> Boxes:
    """The shift of the centre in sides of the reference, and the log ratio of the sides."""
    (centre, size), (origin, unit) = _centred(boxes), _centred(references)
    return jnp.concatenate([(centre - origin) / unit, jnp.log(size / unit)], -1) * _WEIGHTS


def decode(offsets: Boxes, references: Boxes) -> Boxes:
    """The inverse of `encode`, clipped to the photo."""
    (origin, unit), (shift, growth) = _centred(references), jnp.split(offsets / _WEIGHTS, 2, -1)
    size = unit * jnp.exp(jnp.minimum(growth, _MOST_LOG_GROWTH))
    return corners(jnp.concatenate([origin + shift * unit, size], -1)).clip(0, 1)


def _centred(boxes: Boxes) -> tuple[Array, Array]:
    return (boxes[..., :2] + boxes[..., 2:]) / 2, jnp.maximum(sides(boxes), _SMALLEST_SIDE)

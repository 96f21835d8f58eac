"""Cuts turned, mirrored and scaled squares out of sheets that stay on the device."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, UInt8

from ggt_jax.imagery.sheets import Stack

_SPACING, _ROAD_SPACING = 32, 6
# Far enough that a road is no likelier at a crop's centre than beside it.
_SHIFT = 160
_STRETCH = 0.08


class Frame(NamedTuple):
    """A crop's place: the sheet's (column, row) is `centre + axes @` its offset in the crop."""

    sheet: Int[Array, ""]
    centre: Float[Array, " 2"]
    axes: Float[Array, "2 2"]


def known_places(stack: Stack) -> Int[np.ndarray, "places 3"]:
    """(sheet, column, row) of points on labelled ground: an even grid, and more along roads."""
    sheets, rows, columns, _ = stack.pixels.shape
    middle = _SPACING // 2
    grid = np.mgrid[:sheets, middle:columns:_SPACING, middle:rows:_SPACING].reshape(3, -1).T
    starts, steps = stack.segments[:, :, 0], np.diff(stack.segments, axis=2)[:, :, 0]
    counts = np.nan_to_num(np.linalg.norm(steps, axis=-1) / _ROAD_SPACING).round().astype(int)
    sheet, edge = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), counts.shape[1])
    along = np.random.default_rng(0).random((len(edge), 1))
    points = (starts[sheet, edge] + along * steps[sheet, edge]).clip(0, (columns - 1, rows - 1))
    places = np.concatenate([grid, np.column_stack([sheet, points])]).astype(np.int32)
    return places[stack.pixels[places[:, 0], places[:, 2], places[:, 1], -1] > 0]


def random_frame(place: Int[Array, " 3"], key: Array, scales: tuple[float, float]) -> Frame:
    """A frame near `place`, one of whose pixels spans between `scales` of the sheet's."""
    turn, size, stretch, mirror, *shift = jax.random.uniform(key, (6,))
    cosine, sine = jnp.cos(2 * jnp.pi * turn), jnp.sin(2 * jnp.pi * turn)
    scale = scales[0] * (scales[1] / scales[0]) ** size
    sides = scale * jnp.array([jnp.sign(mirror - 0.5), 1 + _STRETCH * (2 * stretch - 1)])
    centre = place[1:] + (jnp.array(shift) - 0.5) * _SHIFT
    return Frame(place[0], centre, jnp.array([[cosine, -sine], [sine, cosine]]) * sides)


def crop(
    pixels: UInt8[Array, "sheets rows columns channels"], frame: Frame, size: int
) -> Float[Array, "size size channels"]:
    """Bilinear samples in [0, 1], and zero beyond the sheet."""
    offsets = jnp.arange(size) - (size - 1) / 2
    x, y = (
        start - 0.5 + across * offsets + down * offsets[:, None]
        for start, (across, down) in zip(frame.centre, frame.axes, strict=True)
    )
    total = jnp.zeros(())
    for column in (jnp.floor(x), jnp.floor(x) + 1):
        for row in (jnp.floor(y), jnp.floor(y) + 1):
            inside = (column >= 0) & (column < pixels.shape[2])
            inside &= (row >= 0) & (row < pixels.shape[1])
            weight = (1 - jnp.abs(x - column)) * (1 - jnp.abs(y - row)) * inside
            corner = pixels.at[frame.sheet, row.astype(int), column.astype(int)].get(mode="clip")
            total += weight[..., None] * corner
    return total / 255


def into_frame(points: Float[Array, "... 2"], frame: Frame) -> Float[Array, "... 2"]:
    """Sheet positions as (right, down) from the crop's centre, in its pixels."""
    (a, b), (c, d) = frame.axes
    x, y = jnp.moveaxis(points - frame.centre, -1, 0)
    return jnp.stack([d * x - b * y, a * y - c * x], axis=-1) / (a * d - b * c)

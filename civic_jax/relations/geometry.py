"""Where a box is, and how two boxes lie to each other, as features of about unit size."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from civic_jax.boxes import area, intersection, sides

_SMALLEST_SIDE = 1e-3
_FARTHEST = 3.0  # In widths or heights of the object's box.


def box_geometry(boxes: Float[Array, "*boxes 4"]) -> Float[Array, "*boxes 8"]:
    """Corners, size and log size."""
    size = sides(boxes) + _SMALLEST_SIDE
    return jnp.concatenate([4 * boxes - 2, 4 * size - 2, jnp.log(size) + 1], -1)


def pair_geometry(
    subject: Float[Array, "*pairs 4"], object_: Float[Array, "*pairs 4"]
) -> Float[Array, "*pairs 17"]:
    """The subject's corners in the frames of the object and of their union; gaps and overlaps."""
    subject_size, object_size = sides(subject) + _SMALLEST_SIDE, sides(object_) + _SMALLEST_SIDE
    in_object = (subject - jnp.tile(object_[..., :2], 2)) / jnp.tile(object_size, 2)
    start = jnp.minimum(subject[..., :2], object_[..., :2])
    extent = jnp.maximum(subject[..., 2:], object_[..., 2:]) - start + _SMALLEST_SIDE
    gap = extent - subject_size - object_size
    common = intersection(subject, object_)
    covered = [common / (area(box) + _SMALLEST_SIDE**2) for box in (subject, object_)]
    return jnp.concatenate(
        [
            jnp.clip(2 * in_object - 1, -_FARTHEST, _FARTHEST),
            2 * (subject - object_) / jnp.tile(extent, 2),
            jnp.log(subject_size / object_size) / 2,
            4 * gap,
            2 * gap / extent,
            2 * jnp.stack([*covered, common > 0], -1) - 1,
        ],
        -1,
    )

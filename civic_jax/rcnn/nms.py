"""Greedy non-maximum suppression with fixed shapes, for use under jit."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from civic_jax.boxes import area, iou


def nms(
    boxes: Float[Array, "boxes 4"], scores: Float[Array, " boxes"], threshold: float, most: int
) -> tuple[Int[Array, " most"], Bool[Array, " most"]]:
    """The indices kept, best first, and which slots are real. Empty boxes are never kept.

    A box goes if its IoU with a kept one is above `threshold`.
    """

    def keep_best(alive: Array, _: None) -> tuple[Array, tuple[Array, Array]]:
        best = jnp.where(alive, scores, -jnp.inf).argmax()
        survivors = (
            alive & (iou(boxes, boxes[best]) <= threshold) & (jnp.arange(len(boxes)) != best)
        )
        return survivors, (best, alive[best])

    return jax.lax.scan(keep_best, area(boxes) > 0, length=most)[1]

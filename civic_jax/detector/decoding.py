"""From overlapping proposals to a short list of boxes, on the host."""

import numpy as np
from jaxtyping import Float

from civic_jax.boxes import area, intersection, iou

ScoredBoxes = list[tuple[float, Float[np.ndarray, " 4"]]]


def suppress(
    boxes: Float[np.ndarray, "boxes 4"], scores: Float[np.ndarray, " boxes"], most: int, vote: bool
) -> ScoredBoxes:
    """Greedy non-maximum suppression, best first. With `vote`, a box is its near twins' mean."""
    kept: ScoredBoxes = []
    alive = area(boxes) > 0
    while alive.any() and len(kept) < most:
        best = np.where(alive, scores, -np.inf).argmax()
        overlap = iou(boxes, boxes[best])
        box = boxes[best]
        if vote:
            box = np.average(boxes, axis=0, weights=(overlap > 0.6) * (scores + 1e-9))
        kept.append((float(scores[best]), box))
        alive &= (overlap < 0.4) & (intersection(boxes, boxes[best]) < 0.8 * area(boxes))
    return kept


def hull(boxes: Float[np.ndarray, "boxes 4"], scores: Float[np.ndarray, " boxes"]) -> ScoredBoxes:
    """One box round all that score nearly as well as the best: a surface is seen in pieces."""
    near = boxes[scores >= scores.max() / np.e]
    return [(float(scores.max()), np.concatenate([near[:, :2].min(0), near[:, 2:].max(0)]))]


def hottest_region(heat: Float[np.ndarray, "side side"]) -> ScoredBoxes:
    """The box of a class learnt without boxes: the warm patches joined to the hottest one."""
    import scipy.ndimage

    regions, _ = scipy.ndimage.label(heat >= 0.3 * heat.max(), np.ones((3, 3)))
    rows, columns = np.nonzero(regions == regions.flat[heat.argmax()])
    box = np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]) / len(heat)
    return [(float(heat.max()), box)]

"""What the heads should say of a training view, as fixed-shape arrays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Array, Bool, Float, Int

from civic_jax.detector.views import Tile, View

MOST_BOXES = 16
# A crop that avoids a photo's potholes is still likely to show cracks.
_OFTEN_BESIDE = {"pothole": "crack", "manhole": "crack"}


class Targets(NamedTuple):
    """Labels index the classes, and are -1 in padding.

    Attributes:
      known: where the lack of a box means that the class is absent.
      unboxed: the classes that are in the view at an unknown place.
    """

    boxes: Float[Array | np.ndarray, "*batch boxes 4"]
    labels: Int[Array | np.ndarray, "*batch boxes"]
    known: Bool[Array | np.ndarray, "*batch patches classes"]
    unboxed: Bool[Array | np.ndarray, "*batch classes"]


def make_targets(view: View, classes: Sequence[str], side: int) -> Targets:
    """A view without tiles is known to be free of every class."""
    listed = [index for index, label in enumerate(view.labels) if label in classes]
    boxes, labels = np.zeros((MOST_BOXES, 4), np.float32), np.full(MOST_BOXES, -1, np.int32)
    for place, index in enumerate(listed[:MOST_BOXES]):
        boxes[place], labels[place] = view.boxes[index], classes.index(view.labels[index])
    known = np.ones((side, side, len(classes)), bool)
    for tile in view.tiles:
        left, top, right, bottom = np.round(tile.region * side).astype(int)
        known[top:bottom, left:right] = [_is_known(tile, name) for name in classes]
    unboxed = np.array([name in view.unboxed for name in classes])
    known[..., unboxed] = False
    known[..., [classes.index(view.labels[index]) for index in listed[MOST_BOXES:]]] = False
    return Targets(boxes, labels, known.reshape(side * side, -1), unboxed)


def _is_known(tile: Tile, name: str) -> bool:
    if name in tile.photo.labelled_classes:
        return True
    return tile.issue_free and name not in map(_OFTEN_BESIDE.get, tile.photo.present)

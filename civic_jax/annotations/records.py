"""A photo with its labels: as a format's reader gives it, and as the rest of the code uses it."""

import collections
import dataclasses
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

# Boxes that are no larger are fractions of the photo, which may overhang it, and not pixels.
LARGEST_FRACTION = 1.5

Box = tuple[float, float, float, float]
Skipped = collections.Counter[str]


class Annotation(NamedTuple):
    """One photo's labels in the source's own words.

    Attributes:
      objects: class names with (left, top, right, bottom), or None for "somewhere in the photo".
      frame: the width and height that the boxes are measured in; None means the photo's pixels.
      classes: the classes that the source looked for.
    """

    file: Path
    objects: list[tuple[str, Box | None]]
    frame: tuple[float, float] | None
    classes: frozenset[str]


@dataclasses.dataclass(frozen=True)
class LabelledPhoto:
    """A record of the paper's Dataset-1.

    Attributes:
      name: the source's name, a slash and the file's path within the source.
      photo: the bytes of an image file; empty in a dataset without photos.
      labels: the class of each box.
      boxes: (left, top, right, bottom) as fractions of the upright photo.
      present: every class in the photo, whether or not it has a box.
      labelled_classes: those that the source looked for. Others may be there without a label.
    """

    name: str
    source: str
    photo: bytes
    labels: tuple[str, ...]
    boxes: Float[np.ndarray, "objects 4"]
    present: frozenset[str]
    labelled_classes: frozenset[str]

    @property
    def is_boxed(self) -> bool:
        """Whether it shows something, and all that it shows has a box."""
        return bool(self.labels) and self.present == set(self.labels)

    def boxes_of(self, label: str) -> Float[np.ndarray, "objects 4"]:
        return self.boxes[np.array([one == label for one in self.labels], bool)]

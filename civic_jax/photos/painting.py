"""Paints boxes out of a photo. Boxes are fractions of the photo."""

import math

import numpy as np
from jaxtyping import Float
from PIL import Image

from civic_jax.boxes import area, intersection, sides

Boxes = Float[np.ndarray, "objects 4"]


def pixel_box(box: Float[np.ndarray, " 4"], size: tuple[int, int]) -> tuple[int, int, int, int]:
    """The whole pixels that cover `box`."""
    left, top, right, bottom = box * (size * 2)
    return math.floor(left), math.floor(top), math.ceil(right), math.ceil(bottom)


def paint_out(image: Image.Image, boxes: Boxes, paint: Image.Image | None = None) -> Image.Image:
    """A copy with the boxes taken from `paint`, or filled with the photo's mean colour."""
    paint = paint or image.resize((1, 1), Image.Resampling.BOX).resize(image.size)
    painted = image.copy()
    for box in boxes:
        painted.paste(paint.crop(pixel_box(box, image.size)), pixel_box(box, image.size))
    return painted


def boxes_elsewhere(boxes: Boxes, random: np.random.Generator) -> Boxes:
    """Boxes of the same sizes that overlap nothing. One that does not fit is cut in two.

    They cover less than `boxes` do only where the rest of the photo has too little room.
    """
    taken, waiting = boxes, sorted(sides(boxes), key=np.prod)
    while waiting:
        size = waiting.pop()
        starts = np.clip(random.uniform(-0.1, 1.1 - size, (100, 2)), 0, 1 - size)
        places = np.concatenate([starts, starts + size], axis=1)
        free = places[intersection(places[:, None], taken).sum(1) == 0]
        if len(free):
            taken = np.vstack([taken, free[0]])
        elif area(places[0]) > 0.004:
            waiting += [size / np.where(np.arange(2) == size.argmax(), 2, 1)] * 2
    return taken[len(boxes) :]

"""A picture of a network over the masks it came from."""

import os
from collections.abc import Sequence

import numpy as np
import PIL.Image
import PIL.ImageDraw
import shapely
from rasterio.windows import Window

from ggt_jax.extraction.mosaic import Layer, Mosaic, apply_affine
from ggt_jax.extraction.network import RoadNetwork
from ggt_jax.roads.geometry import line_ends
from streetgraph.atomic import atomic_output, check_output

_SIDE_PIXELS = (800, 3000)
_MASK_BRIGHTNESS, _PHOTO_BRIGHTNESS = 130, 200
_ROAD, _NODE = (255, 196, 0), (0, 220, 255)


def draw_preview(
    path: str | os.PathLike[str],
    masks: Sequence[Layer],
    network: RoadNetwork,
    resolution: float | None,
) -> None:
    """Writes the picture north up, at 1 m a pixel where that gives a handy size."""
    check_output(path, [file for mask in masks for file in mask.raster.files])
    in_metres = Mosaic(masks, 1.0, resolution)
    side = max(in_metres.width, in_metres.height)
    mosaic = Mosaic(masks, side / np.clip(side, *_SIDE_PIXELS), resolution)
    ground = mosaic.read(Window(0, 0, mosaic.width, mosaic.height))
    is_photo = ground.ndim == 3
    ground = np.dstack([*ground[:3]]) * _PHOTO_BRIGHTNESS if is_photo else ground * _MASK_BRIGHTNESS
    picture = PIL.Image.fromarray(ground.astype(np.uint8)).convert("RGB")
    pen = PIL.ImageDraw.Draw(picture)
    lines = apply_affine(~mosaic.transform, network.lines)
    is_crowded = side > 2 * _SIDE_PIXELS[1]
    for line in lines:
        pen.line(shapely.get_coordinates(line).ravel().tolist(), _ROAD, 1 if is_crowded else 2)
    if not is_crowded:
        for node in line_ends(lines)[0]:
            pen.circle(tuple(node), 2.5, _NODE)
    with atomic_output(path) as scratch:
        picture.save(scratch)

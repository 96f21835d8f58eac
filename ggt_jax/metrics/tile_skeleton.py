"""The skeleton baseline on tiles, behind the same interface as a model."""

import numpy as np
import shapely

from ggt_jax.extraction import tidying
from ggt_jax.extraction.tracing import MARGIN, trace_block
from ggt_jax.graphs import TileGraphs, stack_graphs
from ggt_jax.roads.geometry import line_segments, merge_lines, unique_rows
from ggt_jax.tiles.rendering import from_pixels

_JUNCTION_PIXELS = 3
_SPUR_PIXELS = 2.5
_SIMPLIFY_PIXELS = 1.5


def read_skeleton(images: np.ndarray) -> TileGraphs:
    """Thresholds, thins and simplifies each tile."""
    return stack_graphs(map(_graph, images))


def _graph(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    padded = np.pad(image, MARGIN)
    lines = merge_lines(trace_block(padded >= 0.5, padded, np.zeros(2)))
    lines = tidying.join_close_junctions(lines, _JUNCTION_PIXELS)
    lines = tidying.smooth(tidying.drop_spurs(lines, _SPUR_PIXELS), 2)
    points = line_segments(shapely.simplify(lines, _SIMPLIFY_PIXELS)).reshape(-1, 2)
    first, node = unique_rows(points)
    return np.asarray(from_pixels(points[first])), node.reshape(-1, 2)

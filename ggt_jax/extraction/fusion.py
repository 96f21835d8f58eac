"""Joins the tiles' votes into lines.

Votes are drawn as thin strokes and added up, and the ridges that enough of them agree on are
traced. Seams need no matching, and one tile's mistake is outvoted by its neighbours.
"""

import numpy as np
from scipy import ndimage

from ggt_jax.extraction.tracing import MARGIN, trace_block
from ggt_jax.extraction.votes import Votes, share_of_vote
from ggt_jax.roads.geometry import group_by_cell, merge_lines, overlapped_cells, repeat_with_rank

CELLS_PER_PIXEL = 2
_BLOCK_CELLS = 512
_STROKE_CELLS = 1.1
_PINHOLE_CELLS = 16


def fuse(votes: Votes, min_confidence: float) -> np.ndarray:
    """LineStrings in cells, `CELLS_PER_PIXEL` to a mosaic pixel, whose z is the summed vote."""
    segments = (votes.segments + votes.corners[:, None]) * CELLS_PER_PIXEL
    low = (segments.min(axis=1) - MARGIN) // _BLOCK_CELLS
    high = (segments.max(axis=1) + MARGIN) // _BLOCK_CELLS
    lines = [np.empty(0, object)]
    for block, members in group_by_cell(*overlapped_cells(low.astype(int), high.astype(int))):
        corner = block * _BLOCK_CELLS
        tally = _tally(Votes(*(array[members] for array in votes)), corner - MARGIN)
        lines.append(trace_block(tally >= min_confidence, tally, corner, _PINHOLE_CELLS))
    return merge_lines(np.concatenate(lines))


def _tally(votes: Votes, origin: np.ndarray) -> np.ndarray:
    """The votes over one block and its margin. A road that all tiles are sure of peaks at 1."""
    size = _BLOCK_CELLS + 2 * MARGIN
    starts, steps = votes.segments[:, 0], votes.segments[:, 1] - votes.segments[:, 0]
    lengths = np.linalg.norm(steps, axis=1) * CELLS_PER_PIXEL
    counts = np.ceil(lengths).astype(int)
    vote, rank = repeat_with_rank(counts)
    in_tile = starts[vote] + ((rank + 0.5) / counts[vote])[:, None] * steps[vote]
    weights = share_of_vote(in_tile) * (votes.probabilities * lengths)[vote] / counts[vote]
    cells = (in_tile + votes.corners[vote]) * CELLS_PER_PIXEL - origin - 0.5
    inside = ((cells >= 0) & (cells < size - 1)).all(axis=1)
    whole, fraction = np.divmod(cells[inside], 1)
    tally = np.zeros(size * size, np.float32)
    for step in ((0, 0), (0, 1), (1, 0), (1, 1)):
        share = np.where(step, fraction, 1 - fraction).prod(axis=1)
        index = ((whole + step) @ (1, size)).astype(int)
        np.add.at(tally, index, (weights[inside] * share).astype(np.float32))
    blurred = ndimage.gaussian_filter(tally.reshape(size, size), _STROKE_CELLS, truncate=3)
    return blurred * float(np.sqrt(2 * np.pi * (_STROKE_CELLS**2 + 1 / 6)))

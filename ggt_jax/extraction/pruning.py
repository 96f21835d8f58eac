"""Keeps the doubtful stretches that join sure roads, and drops those that lead nowhere.

Lines are LineStrings whose z is a confidence. A stretch's merit is the integral along it of the
confidence less the threshold, so that a short deep doubt weighs as much as a long slight one.
"""

import numpy as np
import shapely

from ggt_jax.roads.geometry import line_ends, merge_lines, split_lines

_ROUNDS = 8
_MIN_DEAD_END_MERIT = 1.0


def prune(lines: np.ndarray, threshold: float) -> np.ndarray:
    """Cuts dead ends back to where they reach `threshold`, and drops those that barely do."""
    if not len(lines):
        return lines
    trimmed = _peel(_split_at(lines, threshold), threshold, 0)
    return _peel(trimmed, threshold, _MIN_DEAD_END_MERIT) if len(trimmed) else trimmed


def _peel(lines: np.ndarray, threshold: float, least_merit: float) -> np.ndarray:
    """Takes off poor dead ends, then those that this lays bare."""
    is_poor = _merits(lines, threshold) < least_merit
    ends, kept = line_ends(lines)[1], np.ones(len(lines), bool)
    for _ in range(_ROUNDS):
        degrees = np.bincount(ends.ravel(), kept.repeat(2))
        kept &= ~(is_poor & (degrees[ends] == 1).any(axis=1))
    return merge_lines(lines[kept])


def _merits(lines: np.ndarray, threshold: float) -> np.ndarray:
    points, owner = shapely.get_coordinates(lines, include_z=True, return_index=True)
    lengths = np.hypot(*np.diff(points[:, :2], axis=0).T) * (owner[:-1] == owner[1:])
    return np.bincount(owner[1:], lengths * ((points[1:, 2] + points[:-1, 2]) / 2 - threshold))


def _split_at(lines: np.ndarray, threshold: float) -> np.ndarray:
    heights = shapely.get_coordinates(lines, include_z=True)[:, 2]
    is_sure = heights[1:] + heights[:-1] >= 2 * threshold
    return split_lines(lines, np.flatnonzero(np.diff(is_sure)) + 1)

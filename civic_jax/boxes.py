"""Geometry of (left, top, right, bottom) boxes, for NumPy and JAX arrays alike."""

from typing import Any


def _library(*arrays: Any) -> Any:
    """JAX if any of the arrays is JAX's, else NumPy."""
    libraries = [array.__array_namespace__() for array in arrays]
    return next((one for one in libraries if one.__name__ != "numpy"), libraries[0])


def corners(centred: Any) -> Any:
    """From (centre x, centre y, width, height)."""
    centre, half = centred[..., :2], centred[..., 2:] / 2
    return _library(centred).concat([centre - half, centre + half], axis=-1)


def sides(boxes: Any) -> Any:
    """Width and height, never negative."""
    return _library(boxes).maximum(boxes[..., 2:] - boxes[..., :2], 0)


def area(boxes: Any) -> Any:
    size = sides(boxes)
    return size[..., 0] * size[..., 1]


def intersection(first: Any, second: Any) -> Any:
    """The area in common. Leading axes broadcast."""
    xp = _library(first, second)
    start = xp.maximum(first[..., :2], second[..., :2])
    end = xp.minimum(first[..., 2:], second[..., 2:])
    return area(xp.concat([start, end], axis=-1))


def union(first: Any, second: Any) -> Any:
    """The smallest box round both. Leading axes broadcast."""
    xp = _library(first, second)
    start = xp.minimum(first[..., :2], second[..., :2])
    return xp.concat([start, xp.maximum(first[..., 2:], second[..., 2:])], axis=-1)


def iou(first: Any, second: Any) -> Any:
    """Intersection over union. Leading axes broadcast."""
    common = intersection(first, second)
    return common / (area(first) + area(second) - common + 1e-9)

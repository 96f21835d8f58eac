"""Groups reports that are likely to be of one issue."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyproj
import scipy.sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

RADIUS_METRES = 25
_TO_EARTH_CENTRED = pyproj.Transformer.from_crs("EPSG:4979", "EPSG:4978")


class Site(NamedTuple):
    number: int
    category: str
    lat: float
    lon: float


def duplicate_groups(sites: Sequence[Site]) -> dict[int, list[int]]:
    """For each report that has likely duplicates, its whole group's numbers in rising order.

    Any two of one category within the radius share a group, so a group can run along a street.
    """
    if not sites:
        return {}
    numbers, categories, lats, lons = map(list, zip(*sorted(sites), strict=True))
    # Straight-line distances in space hold at the poles and across the date line.
    metres = _TO_EARTH_CENTRED.transform(lats, lons, [0] * len(sites))
    keeps_categories_apart = np.unique(categories, return_inverse=True)[1] * 2 * RADIUS_METRES
    points = np.column_stack([*metres, keeps_categories_apart])
    # A crowd of reports at one spot would otherwise make a square number of pairs.
    points, point_of_site = np.unique(points, axis=0, return_inverse=True)
    pairs = KDTree(points).query_pairs(RADIUS_METRES, output_type="ndarray")
    links = scipy.sparse.coo_array((np.ones(len(pairs)), pairs.T), shape=(len(points),) * 2)
    components = connected_components(links, directed=False)[1][point_of_site]
    groups: dict[int, list[int]] = {}
    for number, component in zip(numbers, components.tolist(), strict=True):
        groups.setdefault(component, []).append(number)
    return {number: group for group in groups.values() if len(group) > 1 for number in group}

import itertools

import networkx as nx
import numpy as np
import pyproj
import pytest

from civic_jax.intake.duplicates import Site, duplicate_groups

EARTH = pyproj.Geod(ellps="WGS84")


@pytest.mark.parametrize("centre", [(1.44, 43.6), (180, -17), (25, 70), (0, 90)])
def test_groups_are_those_of_geodesic_distances(centre):
    random, sites = np.random.default_rng(0), []
    for number in range(120):
        lon, lat, _ = EARTH.fwd(*centre, random.uniform(0, 360), random.uniform(0, 200))
        sites.append(Site(number, str(random.choice(["pothole", "garbage"])), lat, lon))
    sites.append(sites[0]._replace(number=120))
    near = nx.Graph(
        (a.number, b.number)
        for a, b in itertools.combinations(sites, 2)
        if a.category == b.category and EARTH.inv(a.lon, a.lat, b.lon, b.lat)[2] <= 25
    )
    assert 30 < len(near) < 110
    expected = {number: sorted(nx.node_connected_component(near, number)) for number in near}
    assert duplicate_groups(sites) == expected


def test_one_report_or_none_has_no_group():
    assert duplicate_groups([]) == duplicate_groups([Site(1, "crack", 0, 0)]) == {}

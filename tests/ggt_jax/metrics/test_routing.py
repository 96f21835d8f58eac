import itertools

import networkx as nx
import numpy as np
import pytest
import shapely

from ggt_jax.metrics.routing import Routes


@pytest.mark.parametrize("seed", range(10))
def test_routes_equal_networkx_on_networks_with_rings_twins_and_islands(seed):
    random = np.random.default_rng(seed)
    junctions, ends = random.uniform(0, 100, (8, 2)), random.integers(8, size=(9, 2))
    ends[0, 1], ends[1] = ends[0, 0], ends[2]
    bends = random.uniform(0, 100, (len(ends), 2, 2))
    first, last = junctions[ends[:, :1]], junctions[ends[:, 1:]]
    lines = shapely.linestrings(np.concatenate([first, bends, last], axis=1))
    line = random.integers(len(lines), size=25)
    along = random.uniform(-0.2, 1.2, len(line)).clip(0, 1) * shapely.length(lines)[line]

    graph = nx.MultiGraph()
    for index, (start, end) in enumerate(ends):
        stops = sorted((along[stop], int(stop)) for stop in np.flatnonzero(line == index))
        places = [(0, f"junction {start}"), *stops, (lines[index].length, f"junction {end}")]
        for (before, one), (after, other) in itertools.pairwise(places):
            graph.add_edge(one, other, weight=after - before)
    known = dict(nx.all_pairs_dijkstra_path_length(graph))
    origins = random.permutation(len(line))[:20]
    expected = [[known[one].get(other, np.inf) for other in range(len(line))] for one in origins]

    np.testing.assert_allclose(Routes(lines, line, along).lengths(origins), expected, atol=1e-6)

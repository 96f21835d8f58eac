import networkx as nx
import numpy as np
import pytest
import shapely

import ggt_jax
from ggt_jax.extraction.gaps import close_gaps
from ggt_jax.extraction.pruning import prune

GROUND = shapely.box(-500, -500, 500, 500)


def roads(*lines):
    return shapely.force_3d(shapely.segmentize(list(map(shapely.LineString, lines)), 2), 0.9)


def graph(lines):
    return nx.MultiGraph([(line.coords[0][:2], line.coords[-1][:2]) for line in lines])


@pytest.mark.parametrize(
    ("other", "components"),
    [
        ([(45, 0), (150, 0)], 1),
        ([(55, 0), (150, 0)], 2),
        ([(25, -80), (25, 80)], 1),
        ([(35, -80), (35, 80)], 2),
        ([(-90, 20), (0, 20)], 2),
    ],
    ids=["facing", "facing but far", "across", "across but far", "alongside"],
)
def test_a_dead_end_reaches_only_the_road_ahead(other, components):
    closed = close_gaps(roads([(-100, 0), (0, 0)], other), 50, GROUND)
    assert nx.number_connected_components(graph(closed)) == components


@pytest.mark.parametrize("seed", range(5))
def test_closing_gaps_loses_no_road_and_crosses_none(seed):
    random = np.random.default_rng(seed)
    middles = np.mgrid[-200:200:40, -200:200:40].reshape(2, -1).T
    halves = 17 * np.exp(1j * random.uniform(0, np.pi, len(middles))).view(float).reshape(-1, 2)
    lines = roads(*np.stack([middles - halves, middles + halves], axis=1))
    closed = close_gaps(lines, 50, GROUND)
    assert nx.number_connected_components(graph(closed)) < 0.6 * len(lines)
    assert shapely.multilinestrings(closed).is_simple
    assert shapely.covers(shapely.multilinestrings(closed).buffer(1e-6), lines).all()


def test_doubt_stays_between_sure_roads_and_goes_from_dead_ends():
    x = np.arange(101.0)
    sureness = np.where((abs(x - 50) < 10) | (x > 80), 0.2, 0.9)
    faint = np.column_stack([x, x * 0 + 50, x * 0 + 0.25])
    (kept,) = prune(shapely.linestrings([np.column_stack([x, x * 0, sureness]), faint]), 0.3)
    assert kept.bounds == pytest.approx((0, 0, 81, 0), abs=1)


def test_breaks_are_mended_only_in_a_mask_with_stray_fragments(draw):
    broken = [[(-9, 100), (115, 100)], [(145, 100), (269, 100)]]
    specks = [[(x, 30), (x + 1, 30)] for x in (40, 130, 220)]

    def longest(lines, **options):
        return ggt_jax.extract(draw(lines), **options).lengths.max()

    assert longest(broken + specks) == pytest.approx(260, abs=2)
    assert longest(broken) < 125 and longest(broken + specks, max_gap=0) < 125

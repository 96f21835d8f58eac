import dataclasses

import geopandas as gpd
import jax
import numpy as np
import pyproj
import pytest
import shapely
import shapely.affinity
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist

from ggt_jax.roads.classes import DRIVABLE
from ggt_jax.roads.geometry import line_segments
from ggt_jax.tiles.cleaning import JointGraph, merge_close_nodes, merge_straight_roads
from ggt_jax.tiles.cutting import cut_chunk, make_chunks
from ggt_jax.tiles.regions import Region, load_regions
from ggt_jax.tiles.spec import PRESETS
from streetgraph.splits import SPLITS

PAPER = PRESETS["paper"]


def cut(regions, spec, split):
    parts = [cut_chunk(chunk, split) for one in regions for chunk in make_chunks(one, spec)]
    return jax.tree.map(
        lambda *arrays: np.concatenate(arrays), *((one.graphs, one.centres) for one in parts)
    )


def as_lines(graph):
    return shapely.multilinestrings(graph.nodes[np.argwhere(np.tril(graph.links))].astype(float))


def chain(points):
    edges = np.stack([np.arange(len(points) - 1), np.arange(1, len(points))], axis=1)
    return JointGraph(np.zeros(len(points), int), np.array(points, float), edges)


@pytest.mark.parametrize("place", [(1.44, 43.6), (-112.0, 40.7), (-51.2, -30.0), (-0.002, -0.002)])
def test_tiles_hold_what_shapely_clips(place):
    ends = np.random.default_rng(0).uniform(0, 0.004, (8, 2, 2)) + place
    roads = shapely.union_all(shapely.linestrings(ends))
    spec = dataclasses.replace(
        PAPER, merge_distance=0, straight_degrees=0, min_nodes=2, max_nodes=20
    )
    region = Region(line_segments(shapely.get_parts(roads)), pyproj.CRS(4326))
    graphs, centres = cut([region], spec, "test")
    assert len(centres) > 10
    for row, (x, y) in enumerate(centres):
        local = shapely.affinity.affine_transform(roads, [2000, 0, 0, 2000, -2000 * x, -2000 * y])
        expected = local & shapely.box(-1, -1, 1, 1)
        assert as_lines(graphs.take(row)).hausdorff_distance(expected) < 1e-5
        assert graphs.edge_count[row] == shapely.get_num_geometries(expected)


def test_lines_that_cross_share_a_node(tmp_path):
    cross = [[(1.0, 43.00011), (1.003, 43.00011)], [(1.00161, 42.998), (1.00161, 43.002)]]
    gpd.GeoSeries(shapely.linestrings(cross), crs=4326).to_file(tmp_path / "x.gpkg")
    (region,) = load_regions([tmp_path / "x.gpkg"], PAPER, DRIVABLE)
    _, degrees = np.unique(region.segments.reshape(-1, 2), axis=0, return_counts=True)
    assert sorted(degrees) == [1, 1, 1, 1, 4]


@pytest.mark.parametrize("preset", ["paper", "released", "metric"])
def test_tiles_obey_their_preset(town, preset):
    spec = PRESETS[preset]
    graphs, _ = cut(load_regions([town], spec, DRIVABLE), spec, "train")
    assert spec.min_nodes <= graphs.node_count.min() <= graphs.node_count.max() <= spec.max_nodes
    assert np.abs(graphs.nodes).max() <= 1
    for nodes, links, count in zip(*graphs, strict=True):
        assert pdist(nodes[:count]).min() > 0.999 * 2 * spec.merge_distance / spec.size
        assert (links.any(axis=0) == (np.arange(len(nodes)) < count)).all()
        for middle in np.flatnonzero(links.sum(axis=0) == 2):
            one, other = (nodes[links[middle]] - nodes[middle]) @ (1, 1j)
            assert abs(np.angle(-one / other, deg=True)) > 0.999 * spec.straight_degrees


def test_splits_share_no_ground_even_when_sources_overlap(town, tmp_path):
    gpd.read_file(town).clip((374_300, 4_829_300, 375_000, 4_830_100)).to_crs(2154).to_file(
        tmp_path / "b.gpkg"
    )
    regions = load_regions([town, tmp_path / "b.gpkg"], PAPER, DRIVABLE)
    centres = [cut(regions, PAPER, split)[1] for split in SPLITS]
    assert min(map(len, centres)) > 0.04 * sum(map(len, centres))
    for one, other in [(0, 1), (0, 2), (1, 2)]:
        assert KDTree(centres[one]).query(centres[other], p=np.inf)[0].min() > PAPER.size * 0.999


def test_a_finely_drawn_curve_keeps_its_shape():
    angles = np.linspace(0, np.pi, 200)
    curve = chain(0.8 * np.stack([np.cos(angles), np.sin(angles)], axis=1))
    cleaned = merge_straight_roads(merge_close_nodes(curve, 0.1), 15)
    assert 6 <= len(cleaned.positions) == len(cleaned.edges) + 1 <= 14
    np.testing.assert_allclose(np.linalg.norm(cleaned.positions, axis=1), 0.8, atol=0.01)


@pytest.mark.parametrize(("degrees", "nodes"), [(14, 2), (16, 3)])
def test_the_straight_road_limit(degrees, nodes):
    turn = np.radians(degrees)
    bent = chain([(-0.9, 0), (0, 0), (0.9 * np.cos(turn), 0.9 * np.sin(turn))])
    assert len(merge_straight_roads(bent, 15).positions) == nodes

"""What must hold for any roads, checked on seeded random ones."""

import dataclasses

import geopandas as gpd
import jax
import numpy as np
import pyproj
import pytest
import rasterio
import rasterio.features
import shapely
import shapely.affinity

import ggt_jax
from ggt_jax.benchmark import random_graphs
from ggt_jax.extraction import tracers
from ggt_jax.graphs import edge_segments
from ggt_jax.roads.geometry import line_segments
from ggt_jax.tiles import cutting
from ggt_jax.tiles.ordering import canonical_order, reorder
from ggt_jax.tiles.regions import Region
from ggt_jax.tiles.spec import PRESETS
from ggt_jax.tiles.splits import Bands
from streetgraph.splits import SPLITS

seeds = pytest.mark.parametrize("seed", range(4))
SIDE = 400


def random_roads(seed):
    """Straight roads across a square, split where they cross."""
    random = np.random.default_rng(seed)
    across = np.stack([np.tile([0, SIDE], (6, 1)), random.uniform(30, SIDE - 30, (6, 2))], axis=-1)
    lines = shapely.linestrings([*across[:3], *across[3:, :, ::-1]])
    return shapely.get_parts(shapely.union_all(lines))


def cut_all(roads, spec, bands=None):
    """Each tile's length of road in metres, by its centre."""
    region = Region(np.add(line_segments(roads), (374_000, 4_829_000)), pyproj.CRS(32631))
    lengths = {}
    for chunk in cutting.make_chunks(region, spec):
        for split in SPLITS:
            chunk = dataclasses.replace(chunk, bands=bands or chunk.bands)
            graphs, centres = cutting.cut_chunk(chunk, split)
            gaps = np.linalg.norm(graphs.nodes[:, None] - graphs.nodes[:, :, None], axis=-1)
            metres = (gaps * graphs.links).sum(axis=(1, 2)) * spec.size / 4
            assert lengths.keys().isdisjoint(map(tuple, centres))
            lengths |= zip(map(tuple, centres), metres, strict=True)
    return lengths


@seeds
@pytest.mark.parametrize("translations", [1, 3])
def test_tiles_hold_each_metre_once_for_each_shift(seed, translations, monkeypatch):
    exact = {"merge_distance": 0, "straight_degrees": 0, "size": 70.0, "margin": 0}
    spec = dataclasses.replace(PRESETS["metric"], translations=translations, **exact)
    roads, nowhere = random_roads(seed), np.zeros((2, 2), int)
    whole = cut_all(roads, spec, Bands(nowhere, nowhere, translations))
    assert sum(whole.values()) == pytest.approx(translations**2 * shapely.length(roads).sum(), 1e-4)
    usual = cut_all(roads, spec)
    monkeypatch.setattr(cutting, "_CHUNK_TILES", 4)
    assert cut_all(roads, spec) == pytest.approx(usual)


def test_the_order_forgets_any_shuffle_and_keeps_the_edges():
    graphs, random = random_graphs(200), np.random.default_rng(0)
    shuffles = np.argsort(np.where(graphs.is_node, random.random(graphs.is_node.shape), 2), axis=1)
    order = jax.jit(jax.vmap(canonical_order))
    ordered = order(graphs)
    for again in (order(jax.vmap(reorder)(graphs, shuffles)), order(ordered)):
        jax.tree.map(np.testing.assert_array_equal, again, ordered)

    def middles(batch):
        starts, ends, is_edge = jax.vmap(edge_segments)(jax.device_put(batch))
        return np.sort(np.where(is_edge, (starts + ends) @ np.array([1, 1j]), 9), axis=1)

    np.testing.assert_allclose(middles(ordered), middles(graphs), atol=1e-6)


@seeds
def test_a_map_in_any_files_and_blocks_is_stitched_whole(seed, tmp_path, monkeypatch):
    random = np.random.default_rng(seed)
    strokes = shapely.buffer(random_roads(seed), 3.5)
    mask = rasterio.features.rasterize(strokes, (SIDE, SIDE), dtype=np.uint8)

    def save(top, bottom, left, right):
        part, path = mask[top:bottom, left:right], tmp_path / f"{top}-{bottom}-{left}-{right}.tif"
        place = rasterio.Affine(1, 0, 374_000 + left, 0, -1, 4_829_000 - top)
        with rasterio.open(path, "w", "GTiff", *part.shape[::-1], 1, 32631, place, "uint8") as file:
            file.write(part, 1)
        return path

    whole = ggt_jax.extract(save(0, SIDE, 0, SIDE), method="skeleton")
    (row, column), overlap = random.integers(80, SIDE - 80, 2).tolist(), 5 * seed
    rows, columns = ([(0, cut + overlap), (cut, SIDE)] for cut in (row, column))
    files = random.permutation([save(*y, *x) for y in rows for x in columns]).tolist()
    monkeypatch.setattr(tracers, "_BLOCK_PIXELS", int(random.integers(50, 200)))
    pieced = ggt_jax.extract(files, method="skeleton")
    assert pieced.summary() == pytest.approx(whole.summary(), rel=1e-3)
    assert shapely.hausdorff_distance(*(shapely.union_all(x.lines) for x in (whole, pieced))) < 1.5


@seeds
def test_map_scores_see_only_the_roads(seed):
    random = np.random.default_rng(seed)
    truth = gpd.GeoSeries(random_roads(seed))
    proposal = truth.sample(frac=0.75, random_state=seed)
    scores = ggt_jax.score(truth, proposal, planar=True)
    assert 0 < scores["apls"] < 0.95 and 0 < scores["topo_recall"] < 0.95 < scores["topo_precision"]
    assert ggt_jax.score(proposal, truth, planar=True)["apls"] == pytest.approx(scores["apls"])

    redrawn = truth.segmentize(17).reverse().sample(frac=1, random_state=seed)
    assert min(ggt_jax.score(truth, redrawn, planar=True).values()) > 0.99
    angle, shift = random.uniform(0, 360), random.uniform(-1e5, 1e5, 2)
    moved = [x.rotate(angle, (0, 0)).translate(*shift) for x in (truth, proposal)]
    assert ggt_jax.score(*moved, planar=True)["apls"] == pytest.approx(scores["apls"], abs=1e-3)


def test_streetmover_is_the_square_of_a_distance():
    a, b, c = (random_graphs(60).take(slice(start, None, 3)) for start in range(3))

    def distance(one, other):
        return np.sqrt(ggt_jax.streetmover(one, other, "exact"))

    assert not distance(a, a).any() and distance(a, b).min() > 0
    np.testing.assert_allclose(distance(a, b), distance(b, a))
    assert (distance(a, c) <= distance(a, b) + distance(b, c)).all()
    np.testing.assert_allclose(
        distance(a, a._replace(nodes=np.add(a.nodes, (0.3, 0.4)))), 0.5, 1e-4
    )


@pytest.mark.parametrize("scale", [0.001, 1, 500])
def test_streetmover_converges_in_any_unit(scale):
    graphs = random_graphs(16)
    graphs = graphs._replace(nodes=graphs.nodes * scale)
    pair = graphs.take(slice(8)), graphs.take(slice(8, None))
    np.testing.assert_allclose(
        ggt_jax.streetmover(*pair), ggt_jax.streetmover(*pair, "exact"), 0.03
    )

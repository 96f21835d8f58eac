import functools

import jax
import numpy as np
import pytest
import shapely

from ggt_jax.graphs import Segments, stack_graphs
from ggt_jax.tiles.damage import render_damaged
from ggt_jax.tiles.gaps import render_with_gaps
from ggt_jax.tiles.rendering import distance_field, render
from ggt_jax.tiles.windows import tile_graph, window_segments

TILE = shapely.box(-1, -1, 1, 1)


def random_windows(count):
    random = np.random.default_rng(0)
    points = [random.uniform(-1, 1, (size, 2)) for size in random.integers(2, 14, count)]
    return [(one, [(random.integers(i), i) for i in range(1, len(one))]) for one in points]


def test_the_central_tile_is_what_shapely_clips():
    windows = random_windows(60)
    cut = jax.jit(jax.vmap(functools.partial(tile_graph, capacity=32)))
    graphs, fits = jax.device_get(cut(window_segments(stack_graphs(windows), 2.0)))
    assert fits.all()
    for row, (points, edges) in enumerate(windows):
        lines = shapely.linestrings(2 * points[np.array(edges)])
        pieces = lines & TILE
        pieces = pieces[(shapely.length(pieces) > 1.5 / 32) | shapely.covers(TILE, lines)]
        graph = graphs.take(row)
        found = graph.nodes[np.argwhere(np.tril(graph.adjacency))]
        lengths = np.linalg.norm(found[:, 0] - found[:, 1], axis=1)
        np.testing.assert_allclose(np.sort(lengths), np.sort(shapely.length(pieces)), atol=1e-4)
        assert graph.node_count == len(np.unique(shapely.get_coordinates(pieces).round(6), axis=0))


def test_a_tile_with_too_many_nodes_is_flagged_and_not_cut_short():
    path = (np.linspace((-0.4, 0), (0.4, 0.3), 9), [(i, i + 1) for i in range(8)])
    segments = Segments(*(part[0] for part in window_segments(stack_graphs([path]), 2.0)))
    graph, fits = tile_graph(segments, 8)
    assert not fits and graph.node_count == 0 and not graph.adjacency.any()
    assert tile_graph(segments, 9)[0].edge_count == 8


def test_damaged_windows_are_bright_on_the_roads_that_they_report():
    segments = window_segments(stack_graphs(random_windows(24)), 2.0)
    draw = jax.jit(functools.partial(render_damaged, size=128, pixels_per_metre=0.5))
    images, shown = draw(segments, jax.random.key(0))
    distances = np.asarray(jax.vmap(functools.partial(distance_field, size=128))(shown))
    for image, distance in zip(np.asarray(images), distances, strict=True):
        assert image.min() >= 0 and image.max() <= 1
        assert image[distance < 0.5].mean() > 0.4 and image[distance > 8].mean() < 0.15


def test_gaps_take_six_pixels_of_road_each_and_blobs_are_added():
    road = jax.tree.map(jax.numpy.asarray, stack_graphs([([(-1, 0), (1, 0)], [(0, 1)])]).take(0))
    keys = jax.random.split(jax.random.key(0), 50)
    change = np.asarray(jax.vmap(render_with_gaps, (None, 0))(road, keys) - render(road))
    assert np.median(-change[:, 32].sum(axis=1)) == pytest.approx(12, abs=0.5)
    assert np.median(change.clip(0).sum(axis=(1, 2))) == pytest.approx(3 * np.pi * 5.25, rel=0.2)

import jax
import numpy as np
import shapely

from ggt_jax.benchmark import random_graphs
from ggt_jax.graphs import edge_segments, stack_graphs
from ggt_jax.tiles.damage import render_damaged
from ggt_jax.tiles.rendering import render


def test_images_follow_shapelys_distances_with_north_up():
    graphs = random_graphs(5)
    along = (np.arange(64) + 0.5) / 32 - 1
    centres = shapely.points(*np.meshgrid(along, -along))
    for row, image in enumerate(jax.jit(jax.vmap(render))(graphs)):
        lines = shapely.multilinestrings(graphs.nodes[row][np.argwhere(graphs.links[row])])
        np.testing.assert_allclose(
            image, (1.9 - 32 * lines.distance(centres)).clip(0, 1), atol=1e-4
        )


def test_damage_varies_round_the_true_road():
    graphs = stack_graphs([([(-1, 0.5), (1, 0.5)], [(0, 1)])] * 200)
    draw = jax.jit(render_damaged, static_argnums=(2, 3))
    images = np.asarray(draw(jax.vmap(edge_segments)(graphs), jax.random.key(0), 64, 0.5)[0])
    assert 0 <= images.min() <= images.max() <= 1
    assert images.mean(axis=(0, 2)).argmax() in (15, 16)
    metres = 2 * np.median(images[:, 8:24].sum(axis=1), axis=1)
    assert np.quantile(metres, 0.05) < 4.5 and np.quantile(metres, 0.95) > 13
    has_gap = (images[:, 14:18].max(axis=1) < 0.2).any(axis=1)
    assert 0.1 < has_gap.mean() < 0.6

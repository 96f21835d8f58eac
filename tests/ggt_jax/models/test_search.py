import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from ggt_jax.models.catalogue import build_model
from ggt_jax.models.decoding import decode
from ggt_jax.models.paper.search import BeamSearch, Sampling, Search
from ggt_jax.models.paper.sequences import to_graphs, to_rows
from ggt_jax.tiles.rendering import render

TINY = {"max_nodes": 4, "frontier": 2, "width": 16, "dtype": "float32"}
SETTINGS = {
    "graph_rnn": {"layers": 1, "edge_layers": 1},
    "ggt": {"blocks": 1, "heads": 2, "feed_forward": 16, "context_hidden": 8},
}
ONE_MODEL = pytest.mark.parametrize("trained", ["ggt"], indirect=True)
IMAGES = np.random.default_rng(0).uniform(size=(6, 64, 64)).astype(np.float32) ** 8


@pytest.fixture(scope="module", params=SETTINGS)
def trained(request, random_variables):
    model = build_model(request.param, {**TINY, **SETTINGS[request.param]})
    variables = random_variables(model)
    params = variables["params"]
    params.get("edge_head", params["link_head"])["output"]["bias"] += 2.5
    return model, variables


@functools.partial(jax.jit, static_argnums=0)
def force(model, variables, images, rows):
    return model.apply(variables, images, rows)


def every_graph(model, variables, image):
    """(graphs, probabilities) of all ways to set the links, by teacher forcing with no cache."""
    is_free = np.arange(2) < np.arange(4)[:, None]
    rows = np.zeros((2 ** is_free.sum(), 6, 4), np.float32)
    rows[:, *np.nonzero(is_free)] = list(itertools.product((0, 1), repeat=is_free.sum()))
    for step in range(4):
        logits, positions = force(model, variables, image[None].repeat(len(rows), 0), rows)
        rows[:, step, 2:] = positions[:, step]
    chances = np.asarray(jax.nn.sigmoid(np.where(rows[..., :2], logits, -logits)))[:, :4]
    graphs = to_graphs(rows[:, :4])
    # Rows after the end tokens are not part of the sequence: keep one way of filling them.
    is_written = np.arange(4) < np.asarray(graphs.node_count)[:, None] + 2
    kept = ~(rows[:, :4, :2].any(axis=-1) & ~is_written).any(axis=1)
    return graphs.take(kept), chances.prod(axis=(1, 2), where=is_written[..., None] & is_free)[kept]


def search(kind, trained, images, **settings):
    model, variables = trained
    return decode(kind(model.config, model, **settings), Search.wrap(variables), images)


def test_a_wide_beam_finds_the_likeliest_graph(trained):
    found = search(BeamSearch, trained, IMAGES, width=32)
    assert found.node_count.max() > 2
    for tile, image in enumerate(IMAGES):
        graphs, chances = every_graph(*trained, image)
        assert chances.sum() == pytest.approx(1, abs=1e-4)
        np.testing.assert_array_equal(found.links[tile], graphs.links[chances.argmax()])
        np.testing.assert_allclose(found.nodes[tile], graphs.nodes[chances.argmax()], atol=1e-4)


@ONE_MODEL
def test_choosing_by_fit_comes_closer_to_the_image(trained):
    image = np.zeros((1, 64, 64), np.float32)
    likeliest = search(BeamSearch, trained, image.repeat(6, 0), width=32).take(0)
    fitted = search(BeamSearch, trained, image, width=32, by_fit=True).take(0)
    assert jax.jit(render)(likeliest).sum() > 0 and fitted.edge_count == 0


def test_samples_follow_the_models_distribution(trained):
    graphs, chances = every_graph(*trained, IMAGES[0])
    drawn = search(Sampling, trained, IMAGES[:1].repeat(600, 0))
    same = (to_rows(drawn, 2)[:, None, :, :2] == to_rows(graphs, 2)[:, :, :2]).all(axis=(2, 3))
    assert same.sum() == 600
    np.testing.assert_allclose(same.mean(axis=0), chances, atol=0.06)


@ONE_MODEL
def test_cold_samples_are_greedy_up_to_their_jitter(trained):
    greedy = decode(*trained, IMAGES)
    cold = search(Sampling, trained, IMAGES, temperature=0.0, jitter=1e-4)
    np.testing.assert_array_equal(cold.links, greedy.links)
    assert 1e-5 < jnp.abs(cold.nodes - greedy.nodes).max() < 0.05

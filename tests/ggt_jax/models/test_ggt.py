import jax
import numpy as np
import pytest

from ggt_jax.benchmark import random_graphs
from ggt_jax.graphs import stack_graphs
from ggt_jax.models.catalogue import build_model
from ggt_jax.models.decoding import decode
from ggt_jax.models.paper.sequences import to_graphs, to_rows
from ggt_jax.tiles.ordering import canonical_order
from ggt_jax.tiles.rendering import render
from ggt_jax.training.task import initial_variables
from streetgraph.errors import UserError

SMALL = {"width": 32, "blocks": 2, "heads": 4, "feed_forward": 48, "context_hidden": 40}
GRAPHS = random_graphs(6)


def test_the_full_model_has_the_papers_size():
    shapes = jax.eval_shape(
        lambda key: initial_variables(build_model("ggt", {}), key), jax.random.key(0)
    )
    assert sum(leaf.size for leaf in jax.tree.leaves(shapes["params"])) == pytest.approx(
        19.5e6, rel=0.005
    )


def test_rows_are_as_the_paper_writes_them():
    graph = stack_graphs([([(0.5, 0), (0, 1), (1, 1), (-1, 0), (0, -1)], [(0, 1), (0, 2), (3, 4)])])
    expected = [
        [0, 0, 0.5, 0],
        [1, 0, 0, 1],
        [0, 1, 1, 1],
        [0, 0, -1, 0],
        [1, 0, 0, -1],
        [0] * 4,
        [0] * 4,
    ]
    np.testing.assert_array_equal(to_rows(graph, 2)[0], expected)


def test_rows_round_trip():
    ordered = jax.jit(jax.vmap(canonical_order))(random_graphs(100))
    for ours, expected in zip(
        to_graphs(to_rows(ordered, 8)).with_capacity(9), ordered, strict=True
    ):
        np.testing.assert_array_equal(ours, expected)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("bfloat16", 1e-2)])
def test_cached_decoding_equals_teacher_forcing_on_its_own_output(dtype, tolerance):
    model = build_model("ggt", {**SMALL, "dtype": dtype})
    variables = jax.jit(initial_variables, static_argnums=0)(model, jax.random.key(1))
    variables["params"]["link_head"]["output"]["bias"] += np.array([0.5, 0, 0, 0])
    images = jax.jit(jax.vmap(render))(GRAPHS)
    decoded = decode(model, variables, images)
    assert decoded.node_count.max() > 5
    link_logits, positions = jax.jit(model.apply)(variables, images, to_rows(decoded, 4))
    forced = to_graphs(np.concatenate([jax.nn.sigmoid(link_logits), positions], axis=-1)[:, :9])
    for ours, expected in zip(decoded, forced, strict=True):
        np.testing.assert_allclose(ours, expected, atol=tolerance)


def test_unknown_models_and_settings_are_named():
    for name, settings in [("gpt", {}), ("ggt", {"depth": 2}), ("ggt", {"blocks": "two"})]:
        with pytest.raises(UserError, match=next(iter(settings), name)):
            build_model(name, settings)

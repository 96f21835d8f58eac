import jax
import numpy as np
import pytest

from ggt_jax.graphs import node_pairs, stack_graphs
from ggt_jax.metrics.tile_scores import is_exact
from ggt_jax.models.catalogue import ROLE, SHIPPED, build_model, load_reader
from ggt_jax.models.decoding import decode
from ggt_jax.models.grounded.pointer import point
from ggt_jax.tiles.rendering import render
from streetgraph.errors import UserError
from streetgraph.weights import load_by_role

TRUTH = stack_graphs(
    [
        ([], []),
        ([(-1, 0.3), (1, -0.2)], [(0, 1)]),
        ([(-1, 0.5), (0.1, 0.45), (1, 0.4), (0.05, -1)], [(0, 1), (1, 2), (1, 3)]),
        ([(-1, 0.1), (1, 0.1), (-1, -0.1), (1, -0.1)], [(0, 1), (2, 3)]),
        ([(-0.6, -0.4), (0.4, -0.6), (0.6, 0.4), (-0.4, 0.6)], [(0, 1), (1, 2), (2, 3), (3, 0)]),
    ]
)
IMAGES = np.asarray(jax.jit(jax.vmap(render))(TRUTH))


def test_the_shipped_model_reads_plain_tiles_exactly():
    graphs = load_reader()(IMAGES)
    assert [is_exact(TRUTH.take(row), graphs.take(row)) for row in range(4)] == [True] * 4
    # A bend may get two nodes, as curves do in the training maps, so the loop is held to its shape.
    assert np.abs(render(graphs.take(4)) - IMAGES[4]).sum() < 0.2 * IMAGES[4].sum()


@pytest.mark.parametrize("setting", [{"heads": 5}, {"blocks": 0}, {"dtype": "int8"}, {"depth": 2}])
def test_an_impossible_setting_is_named(setting):
    with pytest.raises(UserError, match=next(iter(setting))):
        build_model("grounded", setting)


def test_cached_decoding_equals_teacher_forcing_on_its_own_output():
    weights = load_by_role([], {ROLE: SHIPPED})[ROLE]
    model = build_model("grounded", {**weights.spec.config, "dtype": "float32", "max_nodes": 8})
    graphs = decode(model, weights.variables, IMAGES)

    @jax.jit
    def teacher_forced(variables):
        context, _ = model.apply(variables, IMAGES, method="start")
        logits, stops, links = model.apply(variables, context, graphs)
        return *jax.vmap(point, (None, 1, 1), 1)(context.cells, logits, stops), jax.nn.sigmoid(
            links
        )

    nodes, stops, links = teacher_forced(weights.variables)
    later, earlier = node_pairs(8)
    np.testing.assert_array_equal(stops.argmax(axis=1), graphs.node_count)
    np.testing.assert_allclose(nodes[:, :8] * graphs.is_node[..., None], graphs.nodes, atol=1e-5)
    np.testing.assert_allclose(
        links * graphs.is_node[:, later], graphs.adjacency[:, later, earlier], atol=1e-4
    )

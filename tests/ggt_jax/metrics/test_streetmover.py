import json

import jax
import numpy as np
import pytest
import shapely
from scipy.optimize import linear_sum_assignment

from ggt_jax import streetmover
from ggt_jax.benchmark import random_graphs
from ggt_jax.graphs import stack_graphs
from ggt_jax.metrics.point_clouds import point_clouds
from streetgraph.errors import UserError

ROAD = {"nodes": [[-1, 0], [1, 0]], "edges": [[0, 1]]}


@pytest.fixture(scope="module")
def pairs(shared):
    lines = (shared / "data/roads/streetmover/pairs.jsonl").read_text().splitlines()
    records = [json.loads(line) for line in lines]
    sides = [
        stack_graphs((record[side]["nodes"], record[side]["edges"]) for record in records)
        for side in ("truth", "proposal")
    ]
    return *sides, {
        key: np.array([record[key] for record in records]) for key in ("exact", "released")
    }


def test_exact_matches_the_reference(pairs):
    truth, proposal, expected = pairs
    np.testing.assert_allclose(streetmover(truth, proposal, "exact"), expected["exact"], 1e-3, 1e-6)


def test_the_default_converges(pairs):
    truth, proposal, expected = pairs
    assert streetmover(truth, proposal).mean() == pytest.approx(expected["exact"].mean(), rel=0.02)


def test_the_paper_protocol_matches_the_released_code(pairs):
    truth, proposal, expected = pairs
    close = np.isclose(streetmover(truth, proposal, "paper"), expected["released"], 0.01, 1e-7)
    assert close.mean() >= 0.95


def test_the_gradient_is_close_to_the_exact_assignments(pairs):
    truth, proposal, _ = pairs
    fixed = np.asarray(point_clouds(truth))
    costs = np.square(fixed[:, :, None] - np.asarray(point_clouds(proposal))[:, None]).sum(axis=-1)
    match = np.array([linear_sum_assignment(matrix)[1] for matrix in costs])

    def assigned(nodes):
        moved = point_clouds(proposal._replace(nodes=nodes))[np.arange(len(match))[:, None], match]
        return ((moved - fixed) ** 2).sum() / 100

    ours = jax.grad(lambda nodes: streetmover(truth, proposal._replace(nodes=nodes)).sum())(
        proposal.nodes
    )
    exact = jax.grad(assigned)(proposal.nodes)
    differ = np.abs(exact).max(axis=(1, 2)) > 0
    errors = (
        np.linalg.norm(ours - exact, axis=(1, 2))[differ]
        / np.linalg.norm(exact, axis=(1, 2))[differ]
    )
    assert np.isfinite(ours).all() and np.median(errors) < 0.1


@pytest.mark.parametrize("method", ["sinkhorn", "paper", "exact"])
def test_known_values(method):
    shifted = {**ROAD, "nodes": [[-1, 0.3], [1, 0.3]]}
    empty, dot = {"nodes": [], "edges": []}, {"nodes": [[0.5, 0.5]] * 2, "edges": [[0, 1]]}
    values = streetmover([ROAD, ROAD, ROAD, ROAD, empty], [ROAD, shifted, empty, dot, dot], method)
    np.testing.assert_allclose(values, [0, 0.09, 0.34, 0.34, 0], atol=1e-3)


def test_points_lie_evenly_on_the_edges():
    graphs = random_graphs(20)
    for row, cloud in enumerate(np.asarray(point_clouds(graphs))):
        edges = shapely.linestrings(
            graphs.nodes[row][np.argwhere(np.tril(graphs.links[row]))[:, ::-1]]
        )
        roads = shapely.multilinestrings(edges)
        expected = shapely.line_interpolate_point(roads, np.arange(100) * roads.length / 99.01)
        np.testing.assert_allclose(cloud, shapely.get_coordinates(expected), atol=1e-4)


def test_one_pair_gives_a_scalar_and_mistakes_are_named():
    assert np.ndim(streetmover(ROAD, ROAD, "exact")) == 0
    with pytest.raises(UserError, match="pair up"):
        streetmover([ROAD], [ROAD, ROAD])
    with pytest.raises(UserError, match="index them"):
        streetmover(ROAD, {**ROAD, "edges": [[1, 2]]})


def test_the_default_holds_when_most_of_a_graph_is_missing():
    truth = random_graphs(128)
    corners = np.random.default_rng(0).uniform(0.7, 1, (128, 2, 2))
    stubs = stack_graphs((ends, [(0, 1)]) for ends in corners)
    np.testing.assert_allclose(streetmover(truth, stubs), streetmover(truth, stubs, "exact"), 5e-3)

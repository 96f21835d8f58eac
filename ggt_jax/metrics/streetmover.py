"""The StreetMover distance (section 3.2): the cost of moving one graph's roads onto another's."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ggt_jax.graphs import TileGraphs, stack_graphs
from ggt_jax.metrics.point_clouds import POINTS, Costs, point_clouds, squared_distances
from streetgraph.errors import UserError

METHODS = ("sinkhorn", "paper", "exact")
Graphs = TileGraphs | Mapping[str, Any] | Sequence[Mapping[str, Any]]
Clouds = Float[Array, "batch points 2"]

MAX_NODES = 2000
_TUNED_EXTENTS = (0.5, 2.5)
_EPSILON = 2e-4
_PAPER_EPSILON = 1e-5
_PAPER_ROUNDS = 10
_PAPER_TOLERANCE = 0.1


def streetmover(truth: Graphs, proposal: Graphs, method: str = "sinkhorn") -> Any:
    """The mean squared distance that 100 points along the roads must move.

    Args:
      truth: a `TileGraphs`, a `{"nodes": [[x, y], ...], "edges": [[i, j], ...]}` mapping, or a
        list of those. A graph with no length counts as 100 points at the origin.
      proposal: as many graphs as `truth`.
      method: "sinkhorn" is converged transport, and works under `jit` and `grad`. "exact" solves
        the assignment on the host. "paper" stops early as the paper's code does: use it only to
        compare with the paper, for it barely sees a missing road.

    Returns:
      One value for each pair; a scalar for a single pair.
    """
    if method not in METHODS:
        raise UserError(f"no StreetMover method {method!r}: choose from {', '.join(METHODS)}")
    batches = [_as_graphs(truth), _as_graphs(proposal)]
    shape, other_shape = (np.shape(graphs.node_count) for graphs in batches)
    if shape != other_shape:
        raise UserError(f"truth and proposal must pair up, but have shapes {shape}, {other_shape}")
    clouds = [point_clouds(graphs if shape else _batch_of_one(graphs)) for graphs in batches]
    values = _exact(*clouds) if method == "exact" else _on_device(method, *clouds)
    return values if shape else values[0]


def _as_graphs(graphs: Graphs) -> TileGraphs:
    if isinstance(graphs, TileGraphs):
        return graphs
    if isinstance(graphs, Mapping):
        return _as_graphs([graphs]).take(0)
    if any(len(graph["nodes"]) > MAX_NODES for graph in graphs):
        raise UserError(f"StreetMover takes up to {MAX_NODES:,} nodes: use `score` for whole maps")
    return stack_graphs((graph["nodes"], graph["edges"]) for graph in graphs)


def _batch_of_one(graph: TileGraphs) -> TileGraphs:
    return jax.tree.map(lambda array: jnp.asarray(array)[None], graph)


@functools.partial(jax.jit, static_argnums=0)
def _on_device(method: str, truth: Clouds, proposal: Clouds) -> Float[Array, " batch"]:
    solve = _converged_plan if method == "sinkhorn" else _paper_plan

    def transport_cost(clouds: tuple[Array, Array]) -> Array:
        costs = squared_distances(*clouds)
        # ε is tuned for tiles, so graphs in metres or degrees are solved at a tile's size.
        extent = jnp.ptp(jnp.concatenate(clouds), axis=0).max().clip(1e-9)
        zoom = extent.clip(*_TUNED_EXTENTS) / extent if method == "sinkhorn" else 1
        # At the optimum the plan's own gradient vanishes, and the solver's is unusable at this ε.
        return (solve(jax.lax.stop_gradient(costs * zoom**2)) * costs).sum()

    # A CPU is quickest when the cost matrices in flight stay in its cache.
    together = 16 if jax.default_backend() == "cpu" else 4096
    return jax.lax.map(transport_cost, (truth, proposal), batch_size=together)


def _converged_plan(costs: Costs) -> Costs:
    """Log-domain Sinkhorn, annealed to a small ε. OTT's defaults are 80% too high here."""
    from ott.geometry import epsilon_scheduler, geometry  # OTT takes seconds to import.
    from ott.problems.linear import linear_problem
    from ott.solvers.linear import acceleration, sinkhorn

    rounds = 300
    epsilon = epsilon_scheduler.Epsilon(_EPSILON, init=2000, decay=0.96)
    solver = sinkhorn.Sinkhorn(
        min_iterations=rounds,
        max_iterations=rounds,
        inner_iterations=rounds,
        momentum=acceleration.Momentum(value=1.8),  # type: ignore[call-arg]
    )
    solved = solver(linear_problem.LinearProblem(geometry.Geometry(costs, epsilon=epsilon)))
    # Momentum can leave the plan short of mass, or overflow it, so each row is given its own.
    return jax.nn.softmax((solved.g - costs) / _EPSILON, axis=1) / POINTS


def _paper_plan(costs: Costs) -> Costs:
    """The paper's protocol: Sinkhorn from zero, stopped once the truth's potential settles."""

    def log_plan(u: Array, v: Array) -> Costs:
        return (u[:, None] + v - costs) / _PAPER_EPSILON

    def update(potential: Array, log_masses: Array) -> Array:
        return potential + _PAPER_EPSILON * (-jnp.log(POINTS) - log_masses)

    def iterate(state: tuple[Array, Array, Array, Array]) -> tuple[Array, Array, Array, Array]:
        before, v, _, rounds = state
        u = update(before, jax.nn.logsumexp(log_plan(before, v), axis=1))
        v = update(v, jax.nn.logsumexp(log_plan(u, v), axis=0))
        return u, v, jnp.abs(u - before).sum(), rounds + 1

    u, v, _, _ = jax.lax.while_loop(
        lambda state: (state[2] >= _PAPER_TOLERANCE) & (state[3] < _PAPER_ROUNDS),
        iterate,
        (jnp.zeros(POINTS), jnp.zeros(POINTS), jnp.float32(jnp.inf), jnp.int32(0)),
    )
    # The last update scaled each column to its mass. Doing so again removes float32's error.
    return jax.nn.softmax(log_plan(u, v), axis=0) / POINTS


def _exact(truth: Clouds, proposal: Clouds) -> np.ndarray:
    """With equal weights, optimal transport is an assignment problem."""
    from scipy.optimize import linear_sum_assignment

    pairs = zip(np.asarray(truth, float), np.asarray(proposal, float), strict=True)
    matrices = (squared_distances(*pair) for pair in pairs)
    return np.array([costs[linear_sum_assignment(costs)].mean() for costs in matrices])

"""Table 1's scores for a model on a set of tiles, always against the whole true graph."""

import functools
from collections.abc import Callable, Mapping

import jax
import numpy as np
from scipy.optimize import linear_sum_assignment

from ggt_jax.graphs import TileGraphs
from ggt_jax.metrics.streetmover import streetmover
from ggt_jax.tiles.gaps import render_with_gaps
from ggt_jax.tiles.rendering import render
from streetgraph import mesh
from streetgraph.batching import map_in_batches

MATCH_DISTANCE = 0.1
REPORTED = {"streetmover": "sinkhorn", "streetmover_paper": "paper"}
_TILES_IN_MEMORY = 4096


def evaluate(
    read: Callable[[np.ndarray], TileGraphs],
    truth: TileGraphs,
    methods: Mapping[str, str] = REPORTED,
    damaged: bool = False,
) -> dict[str, float]:
    """Draws each true graph, has `read` decode it, and averages the scores.

    `methods` names each StreetMover method to report. `damaged` draws gaps and stray blobs.
    """
    tiles = len(truth.nodes)
    scores = []
    for start in range(0, tiles, _TILES_IN_MEMORY):
        part = truth.take(slice(start, start + _TILES_IN_MEMORY))
        rows = start + np.arange(len(part.nodes))
        decoded = read(map_in_batches(functools.partial(_draw, damaged), _batch_size(), part, rows))
        scores.append(score_tiles(part, decoded, methods))
    means = {name: np.concatenate([one[name] for one in scores]).mean() for name in scores[0]}
    return {**{name: float(mean) for name, mean in means.items()}, "tiles": tiles}


def _batch_size() -> int:
    return 64 if mesh.on_cpu() else 1024


@functools.partial(jax.jit, static_argnums=0)
def _draw(damaged: bool, graphs: TileGraphs, rows: jax.Array) -> jax.Array:
    if damaged:
        return jax.vmap(render_with_gaps)(graphs, jax.vmap(jax.random.key)(rows))
    return jax.vmap(render)(graphs)


def score_tiles(
    truth: TileGraphs, proposal: TileGraphs, methods: Mapping[str, str] = REPORTED
) -> dict[str, np.ndarray]:
    """Each pair's StreetMover values, Δ|V|, Δ|E| and whether the graph is exact."""
    distances = {
        name: map_in_batches(
            functools.partial(streetmover, method=method), _batch_size(), truth, proposal
        )
        for name, method in methods.items()
    }
    rows = range(len(truth.nodes))
    return {
        **distances,
        "delta_nodes": np.abs(truth.node_count - proposal.node_count),
        "delta_edges": np.abs(truth.edge_count - proposal.edge_count),
        "exact_graphs": np.array([is_exact(truth.take(row), proposal.take(row)) for row in rows]),
    }


def is_exact(truth: TileGraphs, proposal: TileGraphs) -> bool:
    """Whether the nodes match one to one within `MATCH_DISTANCE`, and the edges then agree."""
    count = int(truth.node_count)
    if count != proposal.node_count:
        return False
    gaps = np.linalg.norm(truth.nodes[:count, None] - proposal.nodes[:count], axis=-1)
    rows, match = linear_sum_assignment(np.where(gaps <= MATCH_DISTANCE, gaps**2, 1e3))
    return bool(
        (gaps[rows, match] <= MATCH_DISTANCE).all()
        and (truth.links[:count, :count] == proposal.links[np.ix_(match, match)]).all()
    )

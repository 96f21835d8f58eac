"""Table 1's scores for a model on a set of tiles, always against the whole true graph."""

import functools
from collections.abc import Callable, Mapping

import jax
import numpy as np
from scipy.optimize import linear_sum_assignment

from ggt_jax.graphs import Decoded, TileGraphs
from ggt_jax.metrics.streetmover import streetmover
from ggt_jax.tiles.rendering import render
from streetgraph.batching import map_in_batches

MATCH_DISTANCE = 0.1
REPORTED = {"streetmover": "sinkhorn", "streetmover_paper": "paper"}
_TILES_PER_BATCH = 64
_TILES_IN_MEMORY = 4096
_render = jax.jit(jax.vmap(render))


def evaluate(
    read: Callable[[np.ndarray], Decoded],
    truth: TileGraphs,
    methods: Mapping[str, str] = REPORTED,
) -> dict[str, float]:
    """Draws each true graph, has `read` decode it, and averages the scores.

    `methods` names each StreetMover method to report.
    """
    tiles = len(truth.nodes)
    scores = []
    for start in range(0, tiles, _TILES_IN_MEMORY):
        part = truth.take(slice(start, start + _TILES_IN_MEMORY))
        decoded = read(map_in_batches(_render, _TILES_PER_BATCH, part))
        scores.append(score_tiles(part, decoded.graphs, methods))
    means = {name: np.concatenate([one[name] for one in scores]).mean() for name in scores[0]}
    return {**{name: float(mean) for name, mean in means.items()}, "tiles": tiles}


def score_tiles(
    truth: TileGraphs, proposal: TileGraphs, methods: Mapping[str, str] = REPORTED
) -> dict[str, np.ndarray]:
    """Each pair's StreetMover values, Δ|V|, Δ|E| and whether the graph is exact."""
    distances = {
        name: map_in_batches(
            functools.partial(streetmover, method=method), _TILES_PER_BATCH, truth, proposal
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

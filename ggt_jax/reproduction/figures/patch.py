"""A 4 × 4 patch of the map, stitched from its tiles' graphs (figure 4b)."""

import itertools

import numpy as np
from matplotlib.figure import Figure
from scipy.optimize import linear_sum_assignment

from ggt_jax.graphs import TileGraphs, stack_graphs
from ggt_jax.reproduction.figures.drawing import draw_graph, images_of, panels
from ggt_jax.reproduction.scores import Read
from ggt_jax.tiles.spec import TileSpec

SIDE = 4
# In tile coordinates, where a tile is 2 wide.
_NEAR_SEAM, _JOIN_DISTANCE = 0.15, 0.35


def fullest_patch(centres: np.ndarray, spec: TileSpec) -> tuple[np.ndarray, np.ndarray]:
    """(rows of `centres`, their (column, row) places) for the patch that lacks the fewest tiles."""
    cells = np.round((centres - centres.min(axis=0)) / spec.stride).astype(int)
    places = np.indices((SIDE, SIDE)).reshape(2, -1).T
    corners = cells[:, None] - spec.translations * places
    distinct, counts = np.unique(corners.reshape(-1, 2), axis=0, return_counts=True)
    rows, which = np.nonzero((corners == distinct[counts.argmax()]).all(axis=-1))
    return rows, places[which]


def stitch(graphs: TileGraphs, places: np.ndarray) -> TileGraphs:
    """One graph about the patch's centre. Nodes that face each other over a seam become one."""
    nodes = graphs.nodes + _centres(places)[:, None]
    merged = np.arange(nodes[..., 0].size).reshape(nodes.shape[:2])
    for one, other in itertools.combinations(range(len(places)), 2):
        towards = places[other] - places[one]
        if np.abs(towards).sum() != 1:
            continue
        ours, theirs = (
            np.flatnonzero(graphs.is_node[tile] & (graphs.nodes[tile] @ way > 1 - _NEAR_SEAM))
            for tile, way in ((one, towards), (other, -towards))
        )
        gaps = np.linalg.norm(nodes[one, ours, None] - nodes[other, theirs], axis=-1)
        for row, column in zip(*linear_sum_assignment(gaps.clip(max=_JOIN_DISTANCE)), strict=True):
            if gaps[row, column] < _JOIN_DISTANCE:
                merged[merged == merged[other, theirs[column]]] = merged[one, ours[row]]
    names = np.unique(merged[graphs.is_node])
    positions = [nodes[merged == name].mean(axis=0) for name in names]
    tile, first, second = np.nonzero(np.tril(graphs.links))
    edges = np.searchsorted(names, np.stack([merged[tile, first], merged[tile, second]], axis=1))
    return stack_graphs([(positions, edges)]).take(0)


def stitched_patch(read: Read, truth: TileGraphs, centres: np.ndarray, spec: TileSpec) -> Figure:
    """Tiles that the dataset's filter left out are grey."""
    rows, places = fullest_patch(centres, spec)
    truth = truth.take(rows)
    missing = np.ones((SIDE, SIDE))
    missing[places[:, 1], places[:, 0]] = 0
    figure, grid = panels([""], 2, inches=5.5)
    sides = {"truth": truth, "prediction": read(images_of(truth))}
    for axes, (title, graphs) in zip(grid[0], sides.items(), strict=True):
        seams = np.linspace(-SIDE, SIDE, SIDE + 1)
        axes.pcolormesh(seams, seams, missing, cmap="Greys", vmin=0, vmax=4, ec="#ddd", lw=0.5)
        draw_graph(axes, stitch(graphs, places), reach=SIDE)
        axes.set_title(title)
    return figure


def _centres(places: np.ndarray) -> np.ndarray:
    return 2 * places - (SIDE - 1)

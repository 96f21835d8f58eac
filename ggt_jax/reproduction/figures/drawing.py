"""Panels that the figures share."""

from collections.abc import Sequence

import jax
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from ggt_jax.graphs import TileGraphs
from ggt_jax.tiles.rendering import render

TILE_EXTENT = (-1, 1, -1, 1)
TRUTH, PROPOSAL = "tab:blue", "tab:orange"
_render = jax.jit(jax.vmap(render))


def images_of(graphs: TileGraphs) -> np.ndarray:
    return np.asarray(_render(graphs))


def panels(labels: Sequence[str], columns: int, inches: float = 1.4) -> tuple[Figure, np.ndarray]:
    """A grid of square panels without ticks, one labelled row for each of `labels`."""
    figure = Figure((inches * columns + 0.4, inches * len(labels) + 0.4), layout="constrained")
    grid = figure.subplots(len(labels), columns, squeeze=False)
    for axes in grid.flat:
        axes.set(xticks=[], yticks=[], aspect="equal")
    for axes, label in zip(grid[:, 0], labels, strict=True):
        axes.set_ylabel(label, parse_math=False)
    return figure, grid


def draw_graph(
    axes: Axes, graph: TileGraphs, colour: str = "black", reach: float = 1.0, numbered: bool = False
) -> None:
    """One graph that lies within ±`reach`, with its nodes in red as in the paper."""
    nodes = graph.nodes[: graph.node_count]
    axes.add_collection(LineCollection([*nodes[np.argwhere(np.tril(graph.links))]], color=colour))
    axes.scatter(nodes[:, 0], nodes[:, 1], s=9, color="red", zorder=3)
    for number, node in enumerate(nodes if numbered else ()):
        axes.annotate(str(number), node, (2, 2), textcoords="offset points", fontsize=8)
    axes.set(xlim=(-reach - 0.12, reach + 0.12), ylim=(-reach - 0.12, reach + 0.12))


def draw_image(axes: Axes, image: ArrayLike) -> None:
    axes.imshow(image, cmap="gray_r", vmin=0, vmax=1, extent=TILE_EXTENT)

"""StreetMover's transport plan (figure 3) and its histogram (figure 7c)."""

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from scipy.optimize import linear_sum_assignment

from ggt_jax.graphs import TileGraphs
from ggt_jax.metrics.point_clouds import point_clouds, squared_distances
from ggt_jax.reproduction.figures.drawing import PROPOSAL, TRUTH, draw_graph, panels

_QUANTILES = (0.1, 0.5, 0.75, 0.9, 0.99)


def transport_plans(truth: TileGraphs, proposal: TileGraphs, distances: np.ndarray) -> Figure:
    """Where each point moves, for tiles from nearly the least of `distances` to the greatest."""
    tiles = np.argsort(distances)[(np.array(_QUANTILES) * len(distances)).astype(int)]
    truth, proposal = truth.take(tiles), proposal.take(tiles)
    clouds = np.stack([point_clouds(truth), point_clouds(proposal)], axis=1)
    figure, grid = panels(["truth", "proposal", "transport"], len(tiles), inches=2.2)
    for column, (target, source) in enumerate(clouds):
        costs = squared_distances(target, source)
        rows, match = linear_sum_assignment(costs)
        top, middle, bottom = grid[:, column]
        top.set_title(f"{costs[rows, match].mean():.4f} (percentile {100 * _QUANTILES[column]:g})")
        draw_graph(top, truth.take(column), TRUTH)
        draw_graph(middle, proposal.take(column), PROPOSAL)
        moves = np.stack([target, source[match]], axis=1)
        bottom.add_collection(LineCollection([*moves], color="grey", linewidth=0.4))
        bottom.scatter(*target.T, s=4, color=TRUTH)
        bottom.scatter(*source.T, s=4, color=PROPOSAL)
        bottom.set(xlim=top.get_xlim(), ylim=top.get_ylim())
    return figure


def histogram(exact: np.ndarray, paper: np.ndarray) -> Figure:
    figure = Figure((10, 3.5), layout="constrained")
    kinds = {"paper's protocol": paper, "exact": exact}
    for axes, (kind, values) in zip(figure.subplots(1, 2), kinds.items(), strict=True):
        axes.hist(values.clip(max=np.quantile(values, 0.99)), bins=60, color="grey")
        for name, value, colour in (
            ("median", np.median(values), TRUTH),
            ("mean", values.mean(), PROPOSAL),
        ):
            axes.axvline(value, color=colour, label=f"{name} {value:.4f}")
        axes.set(xlabel=f"StreetMover, {kind} (the last bar holds the top 1%)", ylabel="Tiles")
        axes.legend()
    return figure

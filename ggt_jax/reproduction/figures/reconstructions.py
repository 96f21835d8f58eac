"""Truth against prediction (figures 4a, 7a and 7b), and the noise study (figure 6)."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from ggt_jax.graphs import TileGraphs
from ggt_jax.reproduction.figures.drawing import draw_graph, draw_image, images_of, panels
from ggt_jax.reproduction.scores import Read, noisy_streetmover, with_noise
from ggt_jax.tiles.noise import LEVELS, MAX_SHARE

_CURVE_SHARES = (0.0, *(MAX_SHARE / 2**halvings for halvings in range(4, -1, -1)))


def comparison(readers: Mapping[str, Read], truth: TileGraphs) -> Figure:
    """A column for each tile, and a row for each model under the truth."""
    images = images_of(truth)
    rows = {"truth": truth} | {name: read(images) for name, read in readers.items()}
    figure, grid = panels(list(rows), len(images))
    for row, graphs in zip(grid, rows.values(), strict=True):
        for tile, axes in enumerate(row):
            draw_graph(axes, graphs.take(tile))
    return figure


def noise_examples(read: Read, truth: TileGraphs) -> Figure:
    """For each tile, its input at each noise level beside what the model reads from it."""
    images = images_of(truth)
    figure, grid = panels(["truth", *(f"{level} noise" for level in LEVELS)], 2 * len(images))
    for tile in range(len(images)):
        grid[0, 2 * tile].set_frame_on(False)
        draw_graph(grid[0, 2 * tile + 1], truth.take(tile))
    for row, share in zip(grid[1:], LEVELS.values(), strict=True):
        noisy = with_noise(images, share)
        graphs = read(noisy)
        for tile, image in enumerate(noisy):
            draw_image(row[2 * tile], image)
            draw_graph(row[2 * tile + 1], graphs.take(tile))
    return figure


def noise_scores(readers: Mapping[str, Read], truth: TileGraphs) -> dict[str, dict[float, float]]:
    """Each model's exact StreetMover at each share of flipped pixels."""
    return {
        name: {share: noisy_streetmover(read, truth, share) for share in _CURVE_SHARES}
        for name, read in readers.items()
    }


def noise_curve(scores: Mapping[str, Mapping[float, float]]) -> Figure:
    figure = Figure((8, 4.5), layout="constrained")
    axes = figure.subplots()
    for name, curve in scores.items():
        axes.plot(100 * np.array(list(curve)), list(curve.values()), marker="o", label=name)
    axes.set(xlabel="Pixels flipped (%)", ylabel="Exact StreetMover", ylim=(0, None))
    for text in figure.legend(loc="outside right upper").get_texts():
        text.set_parse_math(False)
    return figure

"""Training windows for the grounded model: roads drawn with flaws, and real segmenter output."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from ggt_jax.graphs import Segments, TileGraphs
from ggt_jax.imagery import crops
from ggt_jax.imagery.sheets import Stack
from ggt_jax.models.grounded.encoder import CELL_PIXELS
from ggt_jax.tiles.damage import render_damaged, retone
from ggt_jax.tiles.ordering import SYMMETRIES, turn_points
from ggt_jax.tiles.rendering import PIXELS_PER_UNIT, Image
from ggt_jax.tiles.spec import IMAGE_SIZE, TileSpec
from ggt_jax.tiles.windows import Surroundings, clip_segments, tile_graph
from streetgraph.training.batches import Batches, shuffled_batches

_EMPTIED_SHARE = 0.02
# A road just outside a window still shows in it.
_OVERHANG = 0.15
_SCALES = (0.8, 1.2)


class Picks(NamedTuple):
    """A batch: the roads of windows to draw, and places in the sheets of real errors."""

    drawn: Segments
    places: Any


def window_batches(
    windows: Segments, errors: Stack | None, drawn: int, real: int, seed: int
) -> Batches:
    """Batches of `drawn` windows and `real` places."""
    # A dense window teaches more than a sparse one, and costs no more.
    cumulative = np.cumsum(windows.is_edge.sum(axis=1) ** 0.75)
    places = None if errors is None else shuffled_batches(crops.known_places(errors), real, seed)

    def batch(step: int) -> Picks:
        lots = np.random.default_rng([seed, step]).uniform(0, cumulative[-1], drawn)
        rows = np.searchsorted(cumulative, lots)
        return Picks(Segments(*(part[rows] for part in windows)), places and places(step))

    return batch


@dataclasses.dataclass(frozen=True)
class WindowMaker:
    """Turns picks into (images, their tiles' graphs, surroundings), on the device."""

    spec: TileSpec
    sheet_metres_per_pixel: float = 1.0

    @property
    def _size(self) -> int:
        return round(IMAGE_SIZE * self.spec.zoom)

    def __call__(
        self, picks: Picks, errors: Stack | None, key: Array
    ) -> tuple[Array, TileGraphs, Surroundings]:
        drawn_key, real_key, corner_key = jax.random.split(key, 3)
        parts = [self._drawn(picks.drawn, drawn_key)]
        if errors is not None:
            keys, slots = jax.random.split(real_key, len(picks.places)), picks.drawn.starts.shape[1]
            cut = jax.vmap(lambda place, key: self._real(errors, place, key, slots))
            parts.append(cut(picks.places, keys))
        images, segments, known = jax.tree.map(lambda *arrays: jnp.concatenate(arrays), *parts)
        spare = (self._size - IMAGE_SIZE) // CELL_PIXELS
        corners = CELL_PIXELS * jax.random.randint(corner_key, (len(images), 2), 0, spare + 1)
        graphs, counted = jax.vmap(self._tile)(segments, known, corners)
        return images, graphs, Surroundings(corners, segments, known, counted)

    def _drawn(self, segments: Segments, key: Array) -> tuple[Array, Segments, Array]:
        symmetry_key, empty_key, damage_key = jax.random.split(key, 3)
        count = len(segments.starts)
        symmetries = jax.random.randint(symmetry_key, (count,), 0, SYMMETRIES)
        starts, ends = (jax.vmap(turn_points)(points, symmetries) for points in segments[:2])
        # Datasets hold no window without a road, but masks do, and those have flaws as well.
        kept = jax.random.uniform(empty_key, (count, 1)) > _EMPTIED_SHARE
        turned = Segments(starts, ends, segments.is_edge & kept)
        pixels_per_metre = IMAGE_SIZE / self.spec.decoded_metres
        images, segments = render_damaged(turned, damage_key, self._size, pixels_per_metre)
        return images, segments, jnp.ones_like(images)

    def _real(
        self, errors: Stack, place: Array, key: Array, slots: int
    ) -> tuple[Image, Segments, Image]:
        frame_key, tone_key = jax.random.split(key)
        scale = self.spec.decoded_metres / IMAGE_SIZE / self.sheet_metres_per_pixel
        frame = crops.random_frame(place, frame_key, (scale * _SCALES[0], scale * _SCALES[1]))
        square = crops.crop(errors.pixels, frame, self._size)
        ends = crops.into_frame(errors.segments[frame.sheet], frame) * np.array([1, -1])
        is_edge, ends = ~jnp.isnan(ends[:, 0, 0]), jnp.nan_to_num(ends) / PIXELS_PER_UNIT
        segments, fits = clip_segments(
            Segments(ends[:, 0], ends[:, 1], is_edge), self.spec.zoom + _OVERHANG, slots
        )
        return (
            retone(square[..., 0] ** 2, tone_key),
            segments,
            (square[..., -1] > 0.99) * fits * 1.0,
        )

    def _tile(self, segments: Segments, known: Image, corner: Array) -> tuple[TileGraphs, Array]:
        centre = (corner - (self._size - IMAGE_SIZE) / 2) * np.array([1, -1]) / PIXELS_PER_UNIT
        is_known = jax.lax.dynamic_slice(known, corner[::-1], (IMAGE_SIZE, IMAGE_SIZE)).all()
        moved = Segments(
            segments.starts - centre, segments.ends - centre, segments.is_edge & is_known
        )
        graph, fits = tile_graph(moved, self.spec.decoded_nodes)
        return graph, fits & is_known

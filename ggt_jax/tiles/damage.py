"""Draws a tile as a segmenter might have seen it: any width, soft, broken and cluttered."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from ggt_jax.graphs import Segments, TileGraphs, edge_segments
from ggt_jax.tiles.rendering import PIXELS_PER_UNIT, Image, distance_field, to_pixels
from ggt_jax.tiles.spec import IMAGE_SIZE

_WIDTH_METRES = (3.0, 20.0)
_USUAL_WIDTH_METRES = (5.0, 9.0)
# The rest of the tiles are clean, which teaches that a gap in a clean mask is real.
_SOFT_SHARE, _BINARY_SHARE = 0.45, 0.2
_FLAWS = 3
_CURVED_SHARE = 0.75
_BULGE_METRES = 1.2


class _Dice:
    """Random numbers for one tile, cut from one draw: many small draws are slow."""

    def __init__(self, key: Array) -> None:
        self._values = jax.random.uniform(key, (1024,))
        self._used = 0

    def uniform(self, low: float = 0, high: float = 1, count: int = 0) -> Array:
        values = self._values[self._used : self._used + max(count, 1)]
        self._used += max(count, 1)
        return low + (high - low) * (values if count else values[0])

    def log_uniform(self, low: float, high: float, count: int = 0) -> Array:
        return low * (high / low) ** self.uniform(count=count)

    def chance(self, probability: float, count: int = 0) -> Array:
        return self.uniform(count=count) < probability

    def field(self, knots: int) -> Image:
        """Smooth noise, roughly in [-1, 1], that changes over 1 / `knots` of the tile."""
        grid = self.uniform(-1, 1, knots * knots).reshape(knots, knots)
        return jax.image.resize(grid, (IMAGE_SIZE, IMAGE_SIZE), "cubic")


def render_damaged(
    graphs: TileGraphs, key: Array, tile_metres: float
) -> Float[Array, "batch size size"]:
    """A batch of images, each with its own road widths and flaws."""
    keys = jax.random.split(key, (2, len(graphs.nodes)))
    segments = jax.vmap(edge_segments)(graphs)
    outlines = jax.vmap(_outline, (0, 0, None))(segments, keys[0], IMAGE_SIZE / tile_metres)
    # Drives, paths and railways look like faint roads, so another tile's roads stand in for them.
    ghosts = jnp.roll(outlines, 1, axis=0).swapaxes(1, 2)
    return jax.vmap(_paint)(outlines, ghosts, segments, keys[1])


def _outline(segments: Segments, key: Array, pixels_per_metre: float) -> Image:
    """Signed distance to the roads' edges, in pixels."""
    dice = _Dice(key)
    any_width, other_width = dice.log_uniform(*_WIDTH_METRES, count=2)
    width = jnp.where(dice.chance(0.5), dice.uniform(*_USUAL_WIDTH_METRES), any_width)
    step = segments.ends - segments.starts
    direction = step / jnp.maximum(jnp.linalg.norm(step, axis=1, keepdims=True), 1e-6)
    # Choosing by heading gives a whole avenue its own width, not one piece of it.
    heading = jnp.arctan2(direction[:, 1], direction[:, 0]) + dice.uniform(0, jnp.pi)
    is_other = dice.chance(0.3) & (jnp.abs(jnp.sin(heading)) < 0.5)
    radii = jnp.where(is_other, other_width, width) * pixels_per_metre / 2

    def past_border(points: Array, outwards: Array) -> Array:
        return points + 0.3 * outwards * (jnp.abs(points).max(axis=1, keepdims=True) > 0.999)

    starts, ends = past_border(segments.starts, -direction), past_border(segments.ends, direction)
    bulges = _bulges(segments, direction, dice, pixels_per_metre) * dice.chance(_CURVED_SHARE)
    thirds = segments.starts + jnp.array([1 / 3, 2 / 3])[:, None, None] * step
    thirds += bulges[..., None] * jnp.stack([-direction[:, 1], direction[:, 0]], axis=1)
    pieces = Segments(
        jnp.concatenate([starts, *thirds]),
        jnp.concatenate([*thirds, ends]),
        jnp.tile(segments.is_edge, 3),
    )
    return distance_field(pieces, jnp.tile(radii, 3))


def _bulges(
    segments: Segments, direction: Array, dice: _Dice, pixels_per_metre: float
) -> Float[Array, "2 edges"]:
    """How far left each edge is drawn at its thirds, so that a chain of edges is a smooth curve.

    Real curves have no corners to mark where their nodes go, so training's should have none.
    """
    points = jnp.concatenate([segments.starts, segments.ends])
    meet = (points[:, None] == points).all(axis=-1) & jnp.tile(segments.is_edge, 2)
    pull = (meet[..., None] * jnp.concatenate([direction, -direction])).sum(axis=1)
    is_bend = (meet.sum(axis=1) == 2) & (jnp.linalg.norm(pull, axis=1) < 1)
    along = jnp.tile(direction, (2, 1))
    half_turn = (along[:, 0] * pull[:, 1] - along[:, 1] * pull[:, 0]) / 2
    half_turn, is_bend = half_turn.reshape(2, -1), is_bend.reshape(2, -1)
    own = jnp.where(is_bend, half_turn, 0)
    first, last = jnp.where(is_bend, own, own[::-1])
    length = jnp.linalg.norm(segments.ends - segments.starts, axis=1)
    hermite = -length * jnp.stack([4 * first + 2 * last, 2 * first + 4 * last]) / 27
    limit = _BULGE_METRES * pixels_per_metre / PIXELS_PER_UNIT
    wander = dice.uniform(-0.6, 0.6, len(length)) * limit * length.clip(max=1) * dice.chance(0.5)
    return (hermite + wander).clip(-limit, limit)


def _paint(outline: Image, ghost: Image, segments: Segments, key: Array) -> Image:
    dice = _Dice(key)
    kind = dice.uniform()
    is_soft, is_binary = kind < _SOFT_SHARE, kind > 1 - _BINARY_SHARE
    coarse, medium, fine = dice.field(4), dice.field(9), dice.field(24)
    ragged = dice.uniform(0, 0.5) * fine + dice.uniform(0, 0.5) * medium
    to_flaw = _distances_to_road_points(segments, dice)
    blobs = _blobs(dice) + ragged

    softness = dice.uniform(0.25, 0.8)
    reach = dice.log_uniform(2, 12, _FLAWS)[:, None, None]
    depth = (dice.uniform(0.5, 1.25, _FLAWS) * dice.chance(0.5, _FLAWS))[:, None, None]
    fading = (1 - depth * jnp.exp(-0.5 * (to_flaw / reach) ** 2)).clip(0.02).prod(axis=0)
    brightness = (dice.uniform(0.8, 1.2) + dice.uniform(0, 0.4) * coarse).clip(0, 1) * fading
    roads = jax.nn.sigmoid(-(outline + 0.7 * ragged) / softness) * brightness
    patchy = (dice.uniform(-0.3, 0.8) + 0.6 * coarse.T + 0.4 * medium.T).clip(0, 1)
    clutter = jax.nn.sigmoid(-(ghost + 0.5) / softness) * patchy * dice.log_uniform(0.04, 0.6)
    clutter += jax.nn.sigmoid(-blobs / (softness + 0.3)) * dice.log_uniform(0.05, 0.9)
    clutter += dice.uniform(0, 0.06) * (fine.T + medium[::-1]).clip(0)
    soft = roads + (1 - roads) * clutter.clip(0, 1)

    gap_radii = jnp.where(dice.chance(0.5, _FLAWS), dice.uniform(1.5, 4, _FLAWS), -IMAGE_SIZE)
    gaps = (gap_radii[:, None, None] - to_flaw).max(axis=0)
    broken = jnp.minimum(jnp.maximum(outline, gaps) + ragged * dice.chance(0.7), blobs)
    crisp = 0.5 - jnp.where(is_binary, broken, outline)
    # A mask at the model's own resolution, or coarser, has no anti-aliasing.
    crisp = jnp.where(dice.chance(0.15), crisp > 0.5, crisp.clip(0, 1))
    return jnp.where(is_soft, soft, crisp)


def _distances_to_road_points(segments: Segments, dice: _Dice) -> Float[Array, "flaws size size"]:
    edge = (dice.uniform(count=_FLAWS) * segments.is_edge.sum()).astype(int)
    # Segmenters fail most where roads meet, so some flaws land at an edge's end.
    along = dice.uniform(-0.1, 1.1, _FLAWS).clip(0, 1)[:, None]
    points = to_pixels((1 - along) * segments.starts[edge] + along * segments.ends[edge])
    x, y = jnp.arange(IMAGE_SIZE) + 0.5 - points.T[..., None]
    return jnp.sqrt(x[:, None, :] ** 2 + y[:, :, None] ** 2)


def _blobs(dice: _Dice) -> Image:
    starts = dice.uniform(-1.05, 1.05, 2 * _FLAWS).reshape(-1, 2)
    ends = starts + dice.uniform(-3, 3, 2 * _FLAWS).reshape(-1, 2) / PIXELS_PER_UNIT
    blobs = Segments(starts, ends, dice.chance(0.6, _FLAWS))
    return distance_field(blobs, dice.uniform(0.7, 3.2, _FLAWS))

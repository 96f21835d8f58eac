"""Draws roads as a segmenter might have seen them: any width, soft, broken and cluttered."""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from ggt_jax.graphs import Segments
from ggt_jax.tiles.dice import Dice
from ggt_jax.tiles.rendering import PIXELS_PER_UNIT, Image, distance_field
from ggt_jax.tiles.spec import IMAGE_SIZE

_WIDTH_METRES = (3.0, 20.0)
_USUAL_WIDTH_METRES = (5.0, 9.0)
# The rest of the windows are clean, which teaches that a gap in a clean mask is real.
_SOFT_SHARE, _BINARY_SHARE = 0.4, 0.2
_FLAWS_PER_TILE = 2
_CURVED_SHARE = 0.75
_BULGE_METRES = 1.2
_PARTED_SHARE = 0.04
_PARTED_METRES = (8.0, 25.0)


def render_damaged(
    segments: Segments, key: Array, size: int, pixels_per_metre: float
) -> tuple[Float[Array, "batch size size"], Segments]:
    """A batch of windows, each with its own road widths and flaws, and the roads they show."""
    kind_key, *keys = jax.random.split(key, 4)
    count = len(segments.starts)
    kinds = jax.random.uniform(kind_key, (count,))
    is_soft, is_binary = kinds < _SOFT_SHARE, kinds > 1 - _BINARY_SHARE
    part_keys, outline_keys, paint_keys = (jax.random.split(one, count) for one in keys)
    part = functools.partial(_parted, pixels_per_metre=pixels_per_metre)
    segments = jax.vmap(part)(segments, part_keys, ~is_soft & ~is_binary)
    outline = functools.partial(_outline, size=size, pixels_per_metre=pixels_per_metre)
    outlines = jax.vmap(outline)(segments, outline_keys)
    # Drives, paths and railways look like faint roads, so another window's roads stand in for them.
    ghosts = jnp.roll(outlines, 1, axis=0).swapaxes(1, 2)
    return jax.vmap(_paint)(outlines, ghosts, segments, is_soft, is_binary, paint_keys), segments


def retone(chances: Image, key: Array) -> Image:
    """A segmenter's output as a bolder or more timid one, or one run in patches, would give it."""
    dice, size = Dice(key, 64), len(chances)
    x, y = jnp.arange(size) - dice.uniform(0, size, 2)[:, None]
    tilt = dice.uniform(-1, 1)
    across, down = x + tilt * y[:, None], y[:, None] - tilt * x
    seams = dice.uniform(-1, 1) * (across > 0) + dice.uniform(-1, 1) * (down > 0)
    seams -= dice.uniform(0, 3) * jnp.exp(-jnp.abs(across) / dice.uniform(1, 4)) * (across > 0)
    logits = jax.scipy.special.logit(chances.clip(1e-5, 1 - 1e-3))
    logits += dice.uniform(-0.7, 0.7) + 0.7 * dice.field(5, size) + seams * dice.chance(0.4)
    sharpness = jnp.where(dice.chance(0.12), 4.0, dice.log_uniform(0.7, 1.4))
    return (255 * jax.nn.sigmoid(sharpness * logits)).round() / 255


def _parted(segments: Segments, key: Array, is_clean: Array, pixels_per_metre: float) -> Segments:
    """Stops a few of a clean window's roads short: maps alone have too few such near misses."""
    count, step = len(segments.starts), segments.ends - segments.starts
    dice, length = Dice(key, 2 * count), jnp.linalg.norm(step, axis=1).clip(1e-6)
    cut = dice.log_uniform(*_PARTED_METRES, count) * pixels_per_metre / PIXELS_PER_UNIT / length
    cut *= is_clean & dice.chance(_PARTED_SHARE, count) & (cut < 0.6)
    return segments._replace(starts=segments.starts + cut[:, None] * step)


def _outline(segments: Segments, key: Array, size: int, pixels_per_metre: float) -> Image:
    """Signed distance to the roads' edges, in pixels."""
    dice, border = Dice(key, len(segments.starts) + 16), size / IMAGE_SIZE
    any_width, other_width = dice.log_uniform(*_WIDTH_METRES, count=2)
    width = jnp.where(dice.chance(0.5), dice.uniform(*_USUAL_WIDTH_METRES), any_width)
    step = segments.ends - segments.starts
    direction = step / jnp.maximum(jnp.linalg.norm(step, axis=1, keepdims=True), 1e-6)
    # Choosing by heading gives a whole avenue its own width, not one piece of it.
    heading = jnp.arctan2(direction[:, 1], direction[:, 0]) + dice.uniform(0, jnp.pi)
    is_other = dice.chance(0.3) & (jnp.abs(jnp.sin(heading)) < 0.5)
    radii = jnp.where(is_other, other_width, width) * pixels_per_metre / 2

    def past_border(points: Array, outwards: Array) -> Array:
        return points + 0.3 * outwards * (
            jnp.abs(points).max(axis=1, keepdims=True) > 0.999 * border
        )

    starts, ends = past_border(segments.starts, -direction), past_border(segments.ends, direction)
    bulges = _bulges(segments, direction, dice, pixels_per_metre) * dice.chance(_CURVED_SHARE)
    thirds = segments.starts + jnp.array([1 / 3, 2 / 3])[:, None, None] * step
    thirds += bulges[..., None] * jnp.stack([-direction[:, 1], direction[:, 0]], axis=1)
    # An edge's three pieces lie together, which keeps the padding last.
    points = jnp.stack([starts, *thirds, ends], axis=1)
    pieces = (points[:, :-1].reshape(-1, 2), points[:, 1:].reshape(-1, 2))
    return distance_field(Segments(*pieces, segments.is_edge.repeat(3)), radii.repeat(3), size)


def _bulges(
    segments: Segments, direction: Array, dice: Dice, pixels_per_metre: float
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


def _paint(
    outline: Image, ghost: Image, segments: Segments, is_soft: Array, is_binary: Array, key: Array
) -> Image:
    size = len(outline)
    zoom = size // IMAGE_SIZE
    dice, flaws = Dice(key, 1024 * zoom**2), _FLAWS_PER_TILE * zoom**2
    coarse, medium, fine = (dice.field(knots * zoom, size) for knots in (4, 9, 24))
    ragged = dice.uniform(0, 0.5) * fine + dice.uniform(0, 0.5) * medium
    to_flaw = _distances_to_road_points(segments, dice, flaws, size)
    blobs = _blobs(dice, flaws, size) + ragged

    softness = dice.uniform(0.25, 0.8)
    reach = dice.log_uniform(2, 12, flaws)[:, None, None]
    depth = (dice.uniform(0.5, 1.25, flaws) * dice.chance(0.5, flaws))[:, None, None]
    fading = (1 - depth * jnp.exp(-0.5 * (to_flaw / reach) ** 2)).clip(0.02).prod(axis=0)
    brightness = (dice.uniform(0.8, 1.2) + dice.uniform(0, 0.4) * coarse).clip(0, 1) * fading
    roads = jax.nn.sigmoid(-(outline + 0.7 * ragged) / softness) * brightness
    patchy = (dice.uniform(-0.3, 0.8) + 0.6 * coarse.T + 0.4 * medium.T).clip(0, 1)
    clutter = jax.nn.sigmoid(-(ghost + 0.5) / softness) * patchy * dice.log_uniform(0.04, 0.6)
    clutter += jax.nn.sigmoid(-blobs / (softness + 0.3)) * dice.log_uniform(0.05, 0.9)
    clutter += dice.uniform(0, 0.06) * (fine.T + medium[::-1]).clip(0)
    soft = roads + (1 - roads) * clutter.clip(0, 1)

    gap_radii = jnp.where(dice.chance(0.5, flaws), dice.uniform(1.5, 4, flaws), -IMAGE_SIZE)
    gaps = (gap_radii[:, None, None] - to_flaw).max(axis=0)
    broken = jnp.minimum(jnp.maximum(outline, gaps) + ragged * dice.chance(0.7), blobs)
    # A clean mask has only the slight roughness of the pixels that it was drawn in.
    staircase = jax.random.uniform(jax.random.fold_in(key, 1), outline.shape) - 0.5
    crisp = 0.5 - jnp.where(is_binary, broken, outline) + dice.uniform(0, 0.35) * staircase
    # A mask at the model's own resolution, or coarser, has no anti-aliasing.
    crisp = jnp.where(dice.chance(0.15), crisp > 0.5, crisp.clip(0, 1))
    return jnp.where(is_soft, soft, crisp)


def _distances_to_road_points(
    segments: Segments, dice: Dice, count: int, size: int
) -> Float[Array, "count size size"]:
    edge = (dice.uniform(count=count) * segments.is_edge.sum()).astype(int)
    # Segmenters fail most where roads meet, so some flaws land at an edge's end.
    along = dice.uniform(-0.1, 1.1, count).clip(0, 1)[:, None]
    points = (1 - along) * segments.starts[edge] + along * segments.ends[edge]
    pixels = points * jnp.array([1, -1]) * PIXELS_PER_UNIT + size / 2
    x, y = jnp.arange(size) + 0.5 - pixels.T[..., None]
    return jnp.sqrt(x[:, None, :] ** 2 + y[:, :, None] ** 2)


def _blobs(dice: Dice, count: int, size: int) -> Image:
    starts = dice.uniform(-1, 1, 2 * count).reshape(-1, 2) * size / IMAGE_SIZE
    ends = starts + dice.uniform(-3, 3, 2 * count).reshape(-1, 2) / PIXELS_PER_UNIT
    blobs = Segments(starts, ends, dice.chance(0.6, count))
    return distance_field(blobs, dice.uniform(0.7, 3.2, count), size)

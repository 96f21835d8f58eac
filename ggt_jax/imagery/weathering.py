"""Shows the same ground as another camera, season or tree cover would."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from ggt_jax.tiles.dice import Dice

Picture = Float[Array, "size size 3"]
_STRONG_SHARE = 0.25
_COVERED_SHARE = 0.35
_CANOPY_PIXELS = 20


def weather(picture: Picture, known: Float[Array, "size size"], key: Array) -> Picture:
    size = len(picture)
    knots = max(2, size // _CANOPY_PIXELS)
    dice_key, noise_key = jax.random.split(key)
    dice = Dice(dice_key, knots**2 + 32)
    # Blobs of other ground, which is mostly woods, hide stretches of road.
    blobs = dice.field(knots, size) - dice.uniform(0.55, 1.0)
    cover = (8 * blobs).clip(0, 1) * dice.chance(_COVERED_SHARE) * _elsewhere(known)
    picture += cover[..., None] * (_elsewhere(picture) - picture)

    strength = jnp.where(dice.chance(_STRONG_SHARE), 1.0, 0.4)

    def factor(spread: float, count: int = 0) -> Array:
        return jnp.exp(strength * dice.uniform(-spread, spread, count))

    picture += dice.uniform(-1.2, 1.0) * (_blurred(picture) - picture)
    grey = picture.mean(axis=-1, keepdims=True)
    picture = grey + (picture - grey) * factor(0.9) * ~dice.chance(0.04)
    picture = picture.clip(1e-4, 1) ** (factor(0.7) * factor(0.2, 3))
    picture = (picture - 0.4) * factor(0.5) * factor(0.12, 3) + 0.4 * factor(0.4) * factor(0.1, 3)
    picture += dice.uniform(0, 0.04) * strength * jax.random.normal(noise_key, (size, size, 1))
    # Blank margins are black in some files and white in others.
    return jnp.where(known[..., None] > 0.5, picture.clip(0, 1), dice.chance(0.5))


def _elsewhere(image: Array) -> Array:
    return jnp.roll(image.swapaxes(0, 1), len(image) // 3, axis=0)


def _blurred(picture: Picture) -> Picture:
    for axis in (0, 1):
        picture = (jnp.roll(picture, 1, axis) + 2 * picture + jnp.roll(picture, -1, axis)) / 4
    return picture

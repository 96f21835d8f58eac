"""The input noise of appendix A.4: small blotches where a segmenter took one class for another."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from ggt_jax.tiles.spec import IMAGE_SIZE

Images = Float[Array, "*batch size size"]
# Shares of the pixels that are flipped. The paper names its levels and gives no values.
LEVELS = {"zero": 0.0, "low": 0.01, "medium": 0.04}
MAX_SHARE = 0.08
_BLOTCH_PIXELS = 1.0


def blur(images: Images, pixels: float) -> Images:
    """A Gaussian blur, scaled so that white noise keeps its variance up to the border."""
    places = np.arange(IMAGE_SIZE)
    weights = np.exp(-0.5 * ((places[:, None] - places) / pixels) ** 2, dtype=np.float32)
    weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    return jnp.asarray(weights) @ images @ weights.T


@jax.jit
def add_noise(images: Images, key: Array, share: ArrayLike) -> Images:
    """Flips that `share` of the pixels on average, road to ground and ground to road."""
    field = blur(jax.random.normal(key, images.shape), _BLOTCH_PIXELS)
    return jnp.where(field < jax.scipy.special.ndtri(share), 1 - images, images)

"""Image conditioning (section 2.2): the CNN encoder and context attention."""

import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from ggt_jax.models.base import Images
from streetgraph.layers import Dense, activation_type, rounded_relu

FEATURE_SIDE = 30
FEATURES = FEATURE_SIDE**2


class CnnEncoder(nn.Module):
    """c = CNN(I): 3 × 3, pool, 3 × 3, 1 × 1, with batch norm and leaky ReLU between."""

    dtype: str = "bfloat16"

    @nn.compact
    def __call__(self, images: Images, training: bool) -> Float[Array, "batch 900"]:
        dtype = activation_type(self.dtype)

        def normalise(grid: Array, name: str) -> Array:
            return nn.BatchNorm(not training, momentum=0.9, dtype=dtype, name=name)(grid)

        corners = normalise(_WindowConv(8, dtype, name="first")(images), "first_norm")
        # Leaky ReLU keeps order, so it can follow the pooling, where there is less to do.
        pooled = functools.reduce(_larger, jnp.unstack(corners, axis=-2))
        second = nn.Conv(16, (3, 3), padding="VALID", use_bias=False, dtype=dtype, name="second")
        grid = nn.leaky_relu(normalise(second(nn.leaky_relu(pooled)), "second_norm"))
        return Dense(1, name="third")(grid).reshape(len(images), FEATURES)


class _WindowConv(nn.Module):
    """A 3 × 3 convolution of one channel, at the four corners of each 2 × 2 pooling window.

    XLA's own is slow with one input channel. This is one product with each window's 4 × 4 patch.
    """

    features: int
    dtype: DTypeLike

    @nn.compact
    def __call__(self, images: Images) -> Float[Array, "batch half half 4 features"]:
        kernel = self.param("kernel", nn.initializers.normal(1 / 3), (self.features, 9))
        taps = kernel.T.reshape(3, 3, -1)
        shifted = [jnp.pad(taps, ((y, 1 - y), (x, 1 - x), (0, 0))) for y in (0, 1) for x in (0, 1)]
        batch, half = len(images), images.shape[1] // 2
        padded = jnp.pad(images.astype(self.dtype), ((0, 0), (1, 1), (1, 1)))
        pairs = padded.reshape(batch, half + 1, 2, half + 1, 2).swapaxes(2, 3)
        pairs = pairs.reshape(batch, half + 1, half + 1, 4)
        patches = [pairs[:, y : y + half, x : x + half] for y in (0, 1) for x in (0, 1)]
        matrix = jnp.stack(shifted, axis=2).reshape(2, 2, 2, 2, -1).swapaxes(1, 2).reshape(16, -1)
        outputs = jnp.concatenate(patches, axis=-1).reshape(-1, 16) @ matrix.astype(self.dtype)
        return outputs.reshape(batch, half, half, 4, self.features)


def _larger(first: Array, second: Array) -> Array:
    """The gradient of `jnp.maximum` shares out ties, which takes further passes over the grid."""
    return jnp.where(first >= second, first, second)


class ContextAttention(nn.Module):
    """Equation 3. W_c1 is split in two, so that the image's part is computed once for a tile."""

    hidden: int
    dtype: str

    def setup(self) -> None:
        self.from_image = Dense(self.hidden, self.dtype, rounded=True)
        self.from_history = Dense(self.hidden, self.dtype, use_bias=False, rounded=True)
        self.scores = Dense(FEATURES, self.dtype, rounded=True)

    def read(self, features: Float[Array, "batch 900"]) -> Float[Array, "batch hidden"]:
        return self.from_image(features)

    def __call__(
        self,
        features: Float[Array, "batch 900"],
        image_part: Float[Array, "batch hidden"],
        histories: Float[Array, "batch steps history"],
    ) -> Float[Array, "batch steps 900"]:
        """c_t = c ⊙ softmax(W_c2 ReLU(W_c1 [a_<t, x_<t, c]))."""
        scores = self.scores(
            rounded_relu(image_part[:, None] + self.from_history(histories), self.dtype)
        )
        mask = jax.nn.softmax(jnp.float32(scores))
        self.sow("intermediates", "mask", mask)
        return features[:, None] * mask

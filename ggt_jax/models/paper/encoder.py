"""Image conditioning (section 2.2): the CNN encoder and context attention."""

import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from ggt_jax.models.base import Images
from ggt_jax.models.convolution import fold, windows
from streetgraph.layers import Dense, activation_type, rounded_relu, transposed_product

FEATURE_SIDE = 30
FEATURES = FEATURE_SIDE**2
_MOMENTUM = 0.9
WindowKernel = Float[Array, "16 4 features"]


class CnnEncoder(nn.Module):
    """c = CNN(I): 3 × 3, pool, 3 × 3, 1 × 1, with batch norm and leaky ReLU between."""

    dtype: str = "bfloat16"

    @nn.compact
    def __call__(self, images: Images, training: bool) -> Float[Array, "batch 900"]:
        dtype = activation_type(self.dtype)
        # XLA's convolution is slow with one input channel, so the first is a product with each
        # pooling window's 4 × 4 patch.
        patches = windows(jnp.pad(images, ((0, 0), (1, 1), (1, 1)))[..., None], 2)
        rows, kernel = patches.reshape(-1, 16).astype(dtype), _WindowKernel(8, name="first")()
        kernel, offset = _FoldedBatchNorm(name="first_norm")(rows, kernel, training)
        corners = (rows @ kernel.reshape(16, -1).astype(dtype)).reshape(*patches.shape[:3], 4, -1)
        # The offset and leaky ReLU keep order, so they can follow the pooling, where there is less.
        pooled = functools.reduce(_larger, jnp.unstack(corners, axis=-2)) + offset
        second = nn.Conv(16, (3, 3), padding="VALID", use_bias=False, dtype=dtype, name="second")
        norm = nn.BatchNorm(not training, momentum=_MOMENTUM, dtype=dtype, name="second_norm")
        grid = nn.leaky_relu(norm(second(nn.leaky_relu(pooled))))
        return Dense(1, name="third")(grid).reshape(len(images), FEATURES)


class _WindowKernel(nn.Module):
    """A 3 × 3 kernel for one channel, placed at each corner of a 2 × 2 pooling window."""

    features: int

    @nn.compact
    def __call__(self) -> WindowKernel:
        kernel = self.param("kernel", nn.initializers.normal(1 / 3), (self.features, 9))
        taps = kernel.T.reshape(3, 3, -1)
        shifted = [jnp.pad(taps, ((y, 1 - y), (x, 1 - x), (0, 0))) for y in (0, 1) for x in (0, 1)]
        return fold(jnp.concatenate(shifted, axis=-1)[None], 2).reshape(16, 4, -1)


class _FoldedBatchNorm(nn.Module):
    """`nn.BatchNorm` of `patches @ kernel`, as (a scaled kernel, an offset).

    The statistics come from the patches' own, so their gradient makes no pass over the grid.
    """

    @nn.compact
    def __call__(
        self, patches: Float[Array, "windows 16"], kernel: WindowKernel, training: bool
    ) -> tuple[WindowKernel, Array]:
        shape = kernel.shape[-1:]
        running_mean = self.variable("batch_stats", "mean", jnp.zeros, shape)
        running_variance = self.variable("batch_stats", "var", jnp.ones, shape)
        mean, variance = running_mean.value, running_variance.value
        if training:
            moments = transposed_product(patches, patches) / len(patches)
            mean = jnp.einsum("p,pcf->cf", patches.mean(0, jnp.float32), kernel).mean(0)
            square = jnp.einsum("pcf,pq,qcf->cf", kernel, moments, kernel).mean(0)
            variance = (square - mean**2).clip(0)
        if training and not self.is_initializing():
            running_mean.value += (1 - _MOMENTUM) * (mean - running_mean.value)
            running_variance.value += (1 - _MOMENTUM) * (variance - running_variance.value)
        slope = self.param("scale", nn.initializers.ones, shape) / jnp.sqrt(variance + 1e-5)
        return kernel * slope, self.param("bias", nn.initializers.zeros, shape) - mean * slope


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

"""Image conditioning (section 2.2): the CNN encoder and context attention."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from ggt_jax.models.base import Images
from streetgraph.layers import Dense, neighbourhoods

FEATURE_SIDE = 30
FEATURES = FEATURE_SIDE**2


class CnnEncoder(nn.Module):
    """c = CNN(I): 3 × 3, pool, 3 × 3, 1 × 1, with batch norm and leaky ReLU between."""

    @nn.compact
    def __call__(self, images: Images, training: bool) -> Float[Array, "batch 900"]:
        def activate(grid: Array, name: str) -> Array:
            return nn.leaky_relu(nn.BatchNorm(not training, momentum=0.9, name=name)(grid))

        batch, size, _ = images.shape
        # XLA's convolution is slow with one input channel, so this one is a product of patches.
        grid = Dense(8, use_bias=False, name="first")(neighbourhoods(images[..., None]))
        grid = activate(grid, "first_norm")
        grid = grid.reshape(batch, size // 2, 2, size // 2, 2, -1).max(axis=(2, 4))
        grid = nn.Conv(16, (3, 3), padding="VALID", use_bias=False, name="second")(grid)
        grid = activate(grid, "second_norm")
        return Dense(1, name="third")(grid).reshape(batch, FEATURES)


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
        scores = self.scores(nn.relu(image_part[:, None] + self.from_history(histories)))
        mask = jax.nn.softmax(jnp.float32(scores))
        self.sow("intermediates", "mask", mask)
        return features[:, None] * mask

"""The autoencoder in which the encoder is pre-trained (section 2.2)."""

import flax.linen as nn
import jax.numpy as jnp

from ggt_jax.models.base import Images
from ggt_jax.models.paper.encoder import FEATURE_SIDE, CnnEncoder
from streetgraph.layers import Dense, neighbourhoods

_CHANNELS = 16


class Autoencoder(nn.Module):
    """Its encoder has the same name as in every model, so its weights can start any of them."""

    @nn.compact
    def __call__(self, images: Images, training: bool) -> Images:
        code = CnnEncoder(name="encoder")(images, training)
        grid = code.reshape(-1, FEATURE_SIDE, FEATURE_SIDE, 1)
        grid = jnp.pad(grid, ((0, 0), (1, 1), (1, 1), (0, 0)))  # The border that the encoder lost.
        grid = nn.leaky_relu(Dense(_CHANNELS, name="widen")(neighbourhoods(grid)))
        return nn.ConvTranspose(1, (4, 4), strides=(2, 2), name="enlarge")(grid)[..., 0]

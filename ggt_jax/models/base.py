"""What every road model provides, so that training, decoding and extraction need know no more."""

import dataclasses
from typing import Any, ClassVar

import flax.linen as nn
from jaxtyping import Array, Bool, Float

from ggt_jax.graphs import TileGraphs

Images = Float[Array, "batch size size"]
Losses = tuple[Array, dict[str, Array]]


@dataclasses.dataclass(frozen=True)
class ModelConfig:
    """Settings that all models have.

    Attributes:
      max_nodes: the most nodes in a tile of the training data.
      tile_metres: the side of those tiles on the ground.
      dtype: of the matrix products' inputs. Parameters and sums are always float32.
    """

    max_nodes: int = 9
    tile_metres: float = 111.32
    dtype: str = "bfloat16"


class TileModel(nn.Module):
    """An image-conditioned, autoregressive generator of tile graphs."""

    config: Any
    # Whether most batches finish well before the last step, so that skipping the rest pays.
    stops_early: ClassVar[bool] = False

    @property
    def decoding_steps(self) -> int:
        raise NotImplementedError

    @nn.nowrap
    def arrange(self, graphs: TileGraphs) -> tuple[TileGraphs, Any]:
        """On the host: a training batch in the order that suits `loss`, and its `layout`."""
        return graphs, None

    def loss(
        self, images: Images, graphs: TileGraphs, key: Array, training: bool, layout: Any = None
    ) -> Losses:
        """The teacher-forced loss and its parts. `graphs` may be in any node order."""
        raise NotImplementedError

    def start(self, images: Images) -> tuple[Any, Any]:
        """(what decoding reads from the images, its first state)."""
        raise NotImplementedError

    def step(self, context: Any, state: Any, position: Array) -> tuple[Any, Bool[Array, " batch"]]:
        """(the state after one more greedy node, which rows have finished)."""
        raise NotImplementedError

    def finish(self, context: Any, state: Any) -> TileGraphs:
        """The result, from the last state."""
        raise NotImplementedError

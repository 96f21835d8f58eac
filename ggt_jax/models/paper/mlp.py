"""The one-shot baseline of appendix A.2: two MLPs write a whole graph at once."""

import dataclasses

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from ggt_jax.graphs import TileGraphs, node_pairs
from ggt_jax.models.base import Images, Losses, ModelConfig, TileModel
from ggt_jax.models.paper.encoder import CnnEncoder
from ggt_jax.models.paper.loss import reconstruction_loss
from ggt_jax.models.paper.sequential import Head
from ggt_jax.tiles.ordering import canonical_order, reorder

Outputs = tuple[Float[Array, "batch pairs"], Float[Array, "batch nodes 2"]]


@dataclasses.dataclass(frozen=True)
class MlpConfig(ModelConfig):
    head_hidden: int = 1600
    link_share: float = 0.5


class Mlp(TileModel):
    config: MlpConfig

    def setup(self) -> None:
        config = self.config
        pairs = len(node_pairs(config.max_nodes)[0])
        self.encoder = CnnEncoder(self.config.dtype)
        self.link_head = Head(config.head_hidden, pairs, config.dtype)
        self.position_head = Head(config.head_hidden, 2 * config.max_nodes, config.dtype)

    @property
    def decoding_steps(self) -> int:
        return 0

    def __call__(self, images: Images, training: bool = False) -> Outputs:
        """(logits of one triangle of Ã, which keeps it symmetric; X̃)."""
        features = self.encoder(images, training)
        positions = jnp.tanh(self.position_head(features)).reshape(len(images), -1, 2)
        return self.link_head(features), positions

    def loss(
        self, images: Images, graphs: TileGraphs, key: Array, training: bool, layout: None = None
    ) -> Losses:
        """Equation 4. Every pair counts, for only its links say whether a node exists."""
        ordered = jax.vmap(canonical_order)(graphs).with_capacity(self.config.max_nodes)
        true = jnp.float32(ordered.links[:, *node_pairs(ordered.capacity)]), ordered.nodes
        is_real = True, ordered.is_node[..., None]
        return reconstruction_loss(self(images, training), true, is_real, self.config.link_share)

    def start(self, images: Images) -> tuple[Outputs, None]:
        return self(images), None

    def step(
        self, context: Outputs, state: None, position: Array
    ) -> tuple[None, Bool[Array, " b"]]:
        return None, jnp.ones(len(context[0]), bool)

    def finish(self, context: Outputs, state: None) -> TileGraphs:
        return jax.vmap(_linked_part)(*context)


def _linked_part(link_logits: Array, positions: Array) -> TileGraphs:
    """One graph, without the nodes that have no link."""
    capacity = len(positions)
    lower = (
        jnp.zeros((capacity, capacity)).at[node_pairs(capacity)].set(jax.nn.sigmoid(link_logits))
    )
    whole = TileGraphs(positions, lower + lower.T, capacity)
    kept = whole.links.any(axis=1)
    graph = TileGraphs(
        positions * kept[:, None], whole.adjacency * kept * kept[:, None], kept.sum()
    )
    return reorder(graph, jnp.argsort(~kept))

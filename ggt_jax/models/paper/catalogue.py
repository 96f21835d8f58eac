"""The models of Table 1, in its order."""

from ggt_jax.models.base import ModelConfig, TileModel
from ggt_jax.models.paper.ggt import Ggt, GgtConfig, GgtWithoutContextAttention, TransformerConfig
from ggt_jax.models.paper.mlp import Mlp, MlpConfig
from ggt_jax.models.paper.recurrent import GraphRnn, GraphRnnConfig, Rnn, RnnConfig

MODELS: dict[str, tuple[type[TileModel], type[ModelConfig]]] = {
    "mlp": (Mlp, MlpConfig),
    "rnn": (Rnn, RnnConfig),
    "graph_rnn": (GraphRnn, GraphRnnConfig),
    "ggt_no_ca": (GgtWithoutContextAttention, TransformerConfig),
    "ggt": (Ggt, GgtConfig),
}

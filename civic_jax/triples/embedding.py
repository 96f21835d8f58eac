"""Phrase embeddings from a sentence-transformers BERT (MiniLM), computed in JAX."""

import functools
from collections.abc import Mapping, Sequence

import jax
import jax.numpy as jnp
import numpy as np
import safetensors.numpy
import tokenizers
from jaxtyping import Array, Bool, Float, Int

from civic_jax.tables import read_json
from streetgraph.batching import map_in_batches
from streetgraph.hub import model_file

_TOKENS = 8  # Phrases are a noun or two.
_BATCH_SIZE = 128


class PhraseEncoder:
    """Maps short phrases to unit vectors, whose dot product is their cosine similarity."""

    def __init__(self, model: str) -> None:
        config = read_json(model_file(model, "config.json"))
        self._tokenizer = tokenizers.Tokenizer.from_file(str(model_file(model, "tokenizer.json")))
        self._tokenizer.enable_truncation(_TOKENS)
        self._tokenizer.enable_padding(length=_TOKENS)
        self._encode = functools.partial(
            _encode,
            jax.tree.map(
                jnp.asarray, safetensors.numpy.load_file(model_file(model, "model.safetensors"))
            ),
            layers=config["num_hidden_layers"],
            heads=config["num_attention_heads"],
        )

    def __call__(self, phrases: Sequence[str]) -> Float[np.ndarray, "phrases width"]:
        encodings = self._tokenizer.encode_batch(list(phrases))
        tokens = np.array([one.ids for one in encodings])
        mask = np.array([one.attention_mask for one in encodings], bool)
        return map_in_batches(self._encode, _BATCH_SIZE, tokens, mask)


@functools.partial(jax.jit, static_argnames=("layers", "heads"))
def _encode(
    weights: Mapping[str, Array],
    tokens: Int[Array, "batch tokens"],
    mask: Bool[Array, "batch tokens"],
    layers: int,
    heads: int,
) -> Float[Array, "batch width"]:
    """BERT, then the normalised mean of the real tokens."""

    def dense(name: str, x: Array) -> Array:
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(name: str, x: Array) -> Array:
        x = jax.nn.standardize(x, epsilon=1e-12)
        return x * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    x = norm(
        "embeddings",
        weights["embeddings.word_embeddings.weight"][tokens]
        + weights["embeddings.position_embeddings.weight"][: tokens.shape[1]]
        + weights["embeddings.token_type_embeddings.weight"][0],
    )
    for layer in (f"encoder.layer.{index}" for index in range(layers)):
        query, key, value = (
            dense(f"{layer}.attention.self.{part}", x).reshape(*tokens.shape, heads, -1)
            for part in ("query", "key", "value")
        )
        attended = jax.nn.dot_product_attention(query, key, value, mask=mask[:, None, None, :])
        attended = dense(f"{layer}.attention.output.dense", attended.reshape(x.shape))
        x = norm(f"{layer}.attention.output", x + attended)
        hidden = jax.nn.gelu(dense(f"{layer}.intermediate.dense", x), approximate=False)
        x = norm(f"{layer}.output", x + dense(f"{layer}.output.dense", hidden))
    total = jnp.sum(x, axis=1, where=mask[..., None])
    return total / jnp.linalg.norm(total, axis=-1, keepdims=True)

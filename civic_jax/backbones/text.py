"""OWL-ViT's text tower. Only training needs it: a detector stores its queries' embeddings."""

from collections.abc import Sequence

import flax.linen as nn
import numpy as np
import tokenizers
from jaxtyping import Float, Int
from tokenizers import models, normalizers, pre_tokenizers, processors

from civic_jax.backbones import hub
from civic_jax.backbones.owlvit import import_blocks
from civic_jax.backbones.transformer import import_norm, run
from streetgraph.hub import model_file

_START, _END = "<|startoftext|>", "<|endoftext|>"
_WORDS = r"'s|'t|'re|'ve|'m|'ll|'d|\p{L}+|\p{N}|[^\s\p{L}\p{N}]+"


def tokenize(model: str, texts: Sequence[str], length: int) -> Int[np.ndarray, "texts length"]:
    """CLIP's byte-pair tokens, cut or padded with zeros to `length`."""
    files = [str(model_file(model, name)) for name in ("vocab.json", "merges.txt")]
    tokenizer = tokenizers.Tokenizer(models.BPE.from_file(*files, end_of_word_suffix="</w>"))
    tokenizer.normalizer = normalizers.Sequence([normalizers.NFC(), normalizers.Lowercase()])
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(tokenizers.Regex(_WORDS), "removed", invert=True),
            pre_tokenizers.ByteLevel(add_prefix_space=False),
        ]
    )
    tokenizer.post_processor = processors.TemplateProcessing(
        f"{_START} $A {_END}",
        special_tokens=[(token, tokenizer.token_to_id(token)) for token in (_START, _END)],
    )
    tokenizer.enable_truncation(length)
    tokenizer.enable_padding(length=length)
    return np.array([encoding.ids for encoding in tokenizer.encode_batch(list(texts))])


def embed_texts(model: str, texts: Sequence[str]) -> Float[np.ndarray, "texts embedding"]:
    """Unit-length query embeddings."""
    config, tensors = hub.open_model(model, "owlvit")
    at = "owlvit.text_model"
    positions = tensors(f"{at}.embeddings.position_embedding.weight")
    ids = tokenize(model, texts, len(positions))
    tokens = tensors(f"{at}.embeddings.token_embedding.weight")[ids] + positions
    block, layers = import_blocks(config, tensors, "text", "float32")
    for layer in layers:
        tokens = run(block, layer, tokens)
    norm = nn.LayerNorm(block.config.epsilon)
    tokens = np.asarray(run(norm, import_norm(tensors, f"{at}.final_layer_norm"), tokens))
    # The end token has the highest id, and causal attention hides the padding after it.
    pooled = tokens[np.arange(len(ids)), ids.argmax(-1)]
    embeddings = pooled @ tensors("owlvit.text_projection.weight").T
    return embeddings / np.linalg.norm(embeddings, axis=-1, keepdims=True)

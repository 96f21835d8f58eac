"""OWL-ViT (Minderer et al. 2022): every patch predicts a box and an embedding to match to text."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt8

from civic_jax.backbones import hub
from civic_jax.backbones.transformer import (
    Block,
    BlockConfig,
    Linear,
    Params,
    PatchEmbedding,
    import_linear,
    import_norm,
    import_patch_embedding,
    on_devices,
    run,
)
from civic_jax.boxes import corners

_MEAN = (0.48145466, 0.4578275, 0.40821073)
_DEVIATION = (0.26862954, 0.26130258, 0.27577711)


class OwlOutput(NamedTuple):
    """One row a patch. Boxes are (left, top, right, bottom) as fractions of the photo.

    Attributes:
      classifiers: a weight vector and a bias; see `query_logits`.
    """

    features: Float[Array, "*batch patches width"]
    boxes: Float[Array, "*batch patches 4"]
    classifiers: Float[Array, "*batch patches embedding+1"]


def query_logits(
    classifiers: Float[Array, "*batch patches embedding+1"],
    queries: Float[Array, "queries embedding"],
) -> Float[Array, "*batch patches queries"]:
    """How well each box matches each unit-length text embedding: (cosine + shift) × scale."""
    return classifiers[..., :-1] @ queries.T + classifiers[..., -1:]


class OwlHeads(nn.Module):
    """The pretrained box and class heads."""

    epsilon: float
    embedding: int
    trained_side: int

    @nn.compact
    def __call__(self, tokens: Float[Array, "batch tokens width"]) -> OwlOutput:
        tokens = nn.LayerNorm(self.epsilon, name="final_norm")(tokens)
        features = nn.LayerNorm(self.epsilon, name="merge_norm")(tokens[:, 1:] * tokens[:, :1])
        hidden = features
        for name in ("box0", "box1"):
            hidden = nn.gelu(Linear(features.shape[-1], name=name)(hidden), approximate=False)
        side = round(features.shape[1] ** 0.5)
        boxes = nn.sigmoid(Linear(4, name="box2")(hidden) + _box_prior(side, self.trained_side))
        boxes *= self.trained_side / side
        embeddings = Linear(self.embedding, name="embedding")(features)
        embeddings /= jnp.linalg.norm(embeddings, axis=-1, keepdims=True) + 1e-6
        shift, scale = jnp.split(Linear(2, name="shift_scale")(features), 2, axis=-1)
        classifiers = jnp.concatenate([embeddings, shift], axis=-1) * (nn.elu(scale) + 1)
        return OwlOutput(features, corners(boxes), classifiers)


def _box_prior(side: int, trained_side: int) -> Float[np.ndarray, "patches 4"]:
    """The logit of a box of one patch's size at each patch's far corner."""
    x, y = np.meshgrid(*[np.arange(1, side + 1)] * 2)
    prior = (
        np.stack([x, y, np.ones_like(x), np.ones_like(x)], axis=-1).reshape(-1, 4) / trained_side
    )
    return (np.log(prior + 1e-4) - np.log1p(1e-4 - prior)).astype(np.float32)


def import_blocks(
    config: dict[str, Any], tensors: hub.Tensors, tower: str, dtype: str
) -> tuple[Block, list[Params]]:
    """The block and each layer's parameters, for the "vision" or the "text" tower."""
    settings = config[f"{tower}_config"]
    block = BlockConfig(
        heads=settings["num_attention_heads"],
        mlp_width=settings["intermediate_size"],
        epsilon=settings["layer_norm_eps"],
        quick_gelu=settings["hidden_act"] == "quick_gelu",
        dtype=dtype,
        causal=tower == "text",
    )

    def layer(index: int) -> Params:
        at = f"owlvit.{tower}_model.encoder.layers.{index}"
        return {
            "attention_norm": import_norm(tensors, f"{at}.layer_norm1"),
            "qkv": import_linear(tensors, [f"{at}.self_attn.{x}_proj" for x in "qkv"], dtype),
            "out": import_linear(tensors, [f"{at}.self_attn.out_proj"], dtype),
            "mlp_norm": import_norm(tensors, f"{at}.layer_norm2"),
            "up": import_linear(tensors, [f"{at}.mlp.fc1"], dtype),
            "down": import_linear(tensors, [f"{at}.mlp.fc2"], dtype),
        }

    return Block(block), [on_devices(layer(i)) for i in range(settings["num_hidden_layers"])]


class OwlVit:
    """The image tower with its weights, for square photos of `size` pixels.

    A photo smaller than the trained size takes the positions of the top left of the trained grid.
    Interpolating the positions instead finds far fewer objects.
    """

    def __init__(
        self, model: str = hub.OWLVIT, size: int | None = None, dtype: str = "bfloat16"
    ) -> None:
        config, tensors = hub.open_model(model, "owlvit")
        vision, at = config["vision_config"], "owlvit.vision_model"
        patch, width = vision["patch_size"], vision["hidden_size"]
        self.size = size or vision["image_size"]
        trained_side = vision["image_size"] // patch
        self._embed = PatchEmbedding(patch, width, _MEAN, _DEVIATION)
        self._norm = nn.LayerNorm(vision["layer_norm_eps"])
        self._block, self._layers = import_blocks(config, tensors, "vision", dtype)
        self._heads = OwlHeads(
            vision["layer_norm_eps"], config["text_config"]["hidden_size"], trained_side
        )
        embedding = import_patch_embedding(
            tensors(f"{at}.embeddings.patch_embedding.weight"),
            np.zeros(width, np.float32),
            tensors(f"{at}.embeddings.class_embedding"),
            tensors(f"{at}.embeddings.position_embedding.weight"),
            np.eye(self.size // patch, trained_side, dtype=np.float32),
            dtype,
        )
        heads = {
            "final_norm": import_norm(tensors, f"{at}.post_layernorm"),
            "merge_norm": import_norm(tensors, "layer_norm"),
            **{f"box{i}": import_linear(tensors, [f"box_head.dense{i}"], dtype) for i in range(3)},
            "embedding": import_linear(tensors, ["class_head.dense0"], dtype),
            "shift_scale": import_linear(
                tensors, ["class_head.logit_shift", "class_head.logit_scale"], "float32"
            ),
        }
        norm = import_norm(tensors, f"{at}.pre_layernorm")
        self._params = on_devices({"embed": embedding, "norm": norm, "heads": heads})

    def __call__(self, pixels: UInt8[Array | np.ndarray, "batch size size 3"]) -> OwlOutput:
        tokens = run(self._embed, self._params["embed"], pixels)
        tokens = run(self._norm, self._params["norm"], tokens)
        for layer in self._layers:
            tokens = run(self._block, layer, tokens)
        return run(self._heads, self._params["heads"], tokens)

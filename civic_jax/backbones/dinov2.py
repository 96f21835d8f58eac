"""DINOv2 (Oquab et al. 2023), whose small patches keep the texture that OWL-ViT's lose."""

from collections.abc import Sequence

import flax.linen as nn
import numpy as np
from jaxtyping import Array, Float, UInt8

from civic_jax.backbones import hub
from civic_jax.backbones.transformer import (
    Block,
    BlockConfig,
    Params,
    PatchEmbedding,
    import_linear,
    import_norm,
    import_patch_embedding,
    on_devices,
    run,
)
from streetgraph import imagenet


class Dinov2:
    """The tower with its weights, for square photos of `size` pixels."""

    def __init__(self, model: str = hub.DINOV2, size: int = 518, dtype: str = "bfloat16") -> None:
        config, tensors = hub.open_model(model, "dinov2")
        patch, width = config["patch_size"], config["hidden_size"]
        epsilon, mlp_width = config["layer_norm_eps"], int(width * config["mlp_ratio"])
        self._embed = PatchEmbedding(patch, width, tuple(imagenet.MEAN), tuple(imagenet.DEVIATION))
        self._block = Block(
            BlockConfig(config["num_attention_heads"], mlp_width, epsilon, False, dtype)
        )
        self._norm = nn.LayerNorm(epsilon)
        self._layers = [
            on_devices(_import_layer(tensors, f"encoder.layer.{index}", dtype))
            for index in range(config["num_hidden_layers"])
        ]
        embedding = import_patch_embedding(
            tensors("embeddings.patch_embeddings.projection.weight"),
            tensors("embeddings.patch_embeddings.projection.bias"),
            tensors("embeddings.cls_token")[0, 0],
            tensors("embeddings.position_embeddings")[0],
            _bicubic(config["image_size"] // patch, size // patch),
            dtype,
        )
        norm = import_norm(tensors, "layernorm")
        self._params = on_devices({"embed": embedding, "norm": norm})

    def __call__(
        self, pixels: UInt8[Array | np.ndarray, "batch size size 3"], depths: Sequence[int]
    ) -> list[Float[Array, "batch tokens width"]]:
        """The normalised tokens after each of `depths` layers. The class token is first."""
        tokens = run(self._embed, self._params["embed"], pixels)
        outputs = []
        for depth, layer in enumerate(self._layers[: max(depths)], start=1):
            tokens = run(self._block, layer, tokens)
            if depth in depths:
                outputs.append(run(self._norm, self._params["norm"], tokens))
        return outputs


def _bicubic(old: int, new: int) -> Float[np.ndarray, "new old"]:
    """PyTorch's bicubic resampling. Its kernel has a = -0.75; `jax.image.resize` has -0.5."""
    centres = (np.arange(new) + 0.5) * old / new - 0.5
    taps = np.floor(centres)[:, None] + np.arange(-1, 3)
    x, a = np.abs(taps - centres[:, None]), -0.75
    weights = np.where(x <= 1, ((a + 2) * x - a - 3) * x * x + 1, a * (((x - 5) * x + 8) * x - 4))
    chosen = np.clip(taps, 0, old - 1)[..., None] == np.arange(old)
    return (weights[..., None] * chosen).sum(1).astype(np.float32)


def _import_layer(tensors: hub.Tensors, at: str, dtype: str) -> Params:
    """Each branch's LayerScale is folded into its last matrix."""
    qkv = [f"{at}.attention.attention.{name}" for name in ("query", "key", "value")]
    attention_gain, mlp_gain = (tensors(f"{at}.layer_scale{i}.lambda1") for i in (1, 2))
    return {
        "attention_norm": import_norm(tensors, f"{at}.norm1"),
        "qkv": import_linear(tensors, qkv, dtype),
        "out": import_linear(tensors, [f"{at}.attention.output.dense"], dtype, attention_gain),
        "mlp_norm": import_norm(tensors, f"{at}.norm2"),
        "up": import_linear(tensors, [f"{at}.mlp.fc1"], dtype),
        "down": import_linear(tensors, [f"{at}.mlp.fc2"], dtype, mlp_gain),
    }

"""The paper's GGT in plain PyTorch: the peer in benchmarks, and the oracle in the parity test."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ggt_jax.models.paper.ggt import GgtConfig

FEATURES = 900
Cache = list[tuple[Tensor, Tensor]]


class Block(nn.Module):
    """Equation 1."""

    def __init__(self, config: GgtConfig) -> None:
        super().__init__()
        self.heads = config.heads
        self.qkv = nn.Linear(config.width, 3 * config.width)
        self.output = nn.Linear(config.width, config.width)
        self.widen = nn.Linear(config.width, config.feed_forward)
        self.narrow = nn.Linear(config.feed_forward, config.width)
        self.attention_norm = nn.LayerNorm(config.width, eps=1e-6)
        self.feed_forward_norm = nn.LayerNorm(config.width, eps=1e-6)

    def forward(self, hidden: Tensor, cache: tuple[Tensor, Tensor] | None, step: int) -> Tensor:
        queries, keys, values = (
            self.qkv(hidden).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        )
        if cache is not None:
            cache[0][:, :, step], cache[1][:, :, step] = keys[:, :, 0], values[:, :, 0]
            keys, values = cache[0][:, :, : step + 1], cache[1][:, :, : step + 1]
        mixed = functional.scaled_dot_product_attention(
            queries, keys, values, is_causal=cache is None
        )
        hidden = self.attention_norm(hidden + self.output(mixed.transpose(1, 2).flatten(2)))
        return self.feed_forward_norm(hidden + self.narrow(self.widen(hidden).relu()))


class TorchGgt(nn.Module):
    def __init__(self, config: GgtConfig) -> None:
        super().__init__()
        self.config = config
        self.steps, self.row = config.max_nodes + 2, config.frontier + 2
        self.encoder = nn.Sequential(
            nn.Conv2d(1, 8, 3, padding=1, bias=False),
            nn.BatchNorm2d(8),
            nn.LeakyReLU(),
            nn.MaxPool2d(2),
            nn.Conv2d(8, 16, 3, bias=False),
            nn.BatchNorm2d(16),
            nn.LeakyReLU(),
            nn.Conv2d(16, 1, 1),
            nn.Flatten(),
        )
        self.from_image = nn.Linear(FEATURES, config.context_hidden)
        self.from_history = nn.Linear(self.steps * self.row, config.context_hidden, bias=False)
        self.scores = nn.Linear(config.context_hidden, FEATURES)
        self.embed = nn.Linear(self.row + FEATURES, config.width)
        self.blocks = nn.ModuleList(Block(config) for _ in range(config.blocks))
        self.link_head, self.position_head = (
            nn.Sequential(
                nn.Linear(config.width, config.head_hidden),
                nn.ReLU(),
                nn.Linear(config.head_hidden, outputs),
            )
            for outputs in (config.frontier, 2)
        )
        self.encoding = nn.Buffer(_positional_encoding(self.steps, self.row + FEATURES))

    def forward(self, images: Tensor, rows: Tensor, node_count: Tensor) -> Tensor:
        """Equation 5."""
        link_logits, positions = self.teacher_forced(images, rows)
        is_real = (torch.arange(self.steps, device=rows.device) < node_count[:, None] + 2).float()
        links = functional.binary_cross_entropy_with_logits(
            link_logits.float(), rows[..., :-2], reduction="none"
        )
        squares = (positions.float() - rows[..., -2:]) ** 2
        share = self.config.link_share
        per_step = share * links.mean(-1) + (1 - share) * squares.mean(-1)
        return (per_step * is_real).sum() / is_real.sum()

    def teacher_forced(self, images: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        features = self.encoder(images[:, None])
        return self._predict(features, self.from_image(features), rows, 0, self.steps, None)

    @torch.no_grad()
    def decode(self, images: Tensor, cached: bool) -> Tensor:
        """Greedy rows. Without a cache, each step runs the whole prefix again."""
        config, features = self.config, self.encoder(images[:, None])
        image_part = self.from_image(features)
        rows = images.new_zeros(len(images), self.steps, self.row)
        shape = (len(images), config.heads, self.steps, config.width // config.heads)
        cache = [(features.new_zeros(shape), features.new_zeros(shape)) for _ in self.blocks]
        for step in range(config.max_nodes):
            link_logits, positions = self._predict(
                features, image_part, rows, step * cached, step + 1, cache if cached else None
            )
            rows[:, step, : min(step, config.frontier)] = link_logits[:, -1, :step] > 0
            rows[:, step, -2:] = positions[:, -1]
        return rows

    def inputs(
        self, features: Tensor, image_part: Tensor, rows: Tensor, first: int, last: int
    ) -> Tensor:
        """Equation 3 and the embedding, for the steps from `first` up to `last`."""
        is_before = rows.new_ones(self.steps, self.steps).tril(-1)[first:last, :, None]
        histories = (rows[:, None] * is_before).flatten(2)
        scores = self.scores((image_part[:, None] + self.from_history(histories)).relu())
        conditioning = features[:, None] * scores.softmax(-1)
        previous = functional.pad(rows, (0, 0, 1, 0))[:, first:last]
        inputs = torch.cat([previous * math.sqrt(FEATURES / self.row), conditioning * FEATURES], -1)
        return self.embed(inputs + self.encoding[first:last])

    def _predict(
        self,
        features: Tensor,
        image_part: Tensor,
        rows: Tensor,
        first: int,
        last: int,
        cache: Cache | None,
    ) -> tuple[Tensor, Tensor]:
        hidden = self.inputs(features, image_part, rows, first, last)
        for index, block in enumerate(self.blocks):
            hidden = block(hidden, cache[index] if cache else None, first)
        return self.link_head(hidden), self.position_head(hidden).tanh()


def _positional_encoding(steps: int, width: int) -> Tensor:
    angles = torch.arange(steps)[:, None] * torch.exp(
        -math.log(1e4) * torch.arange(0, width, 2) / width
    )
    encoding = torch.zeros(steps, width)
    encoding[:, 0::2], encoding[:, 1::2] = angles.sin(), angles.cos()[:, : width // 2]
    return encoding


def from_flax(params: Mapping[str, Any], model: TorchGgt) -> dict[str, Tensor]:
    """Flax parameters, or their gradients, under `model`'s names and in its layouts."""
    encoder, context = params["encoder"], params["context_attention"]
    layers = {
        "encoder.0": encoder["first"],
        "encoder.1": encoder["first_norm"],
        "encoder.4": encoder["second"],
        "encoder.5": encoder["second_norm"],
        "encoder.7": encoder["third"],
        "embed": params["embed"],
        **context,
    }
    for head in ("link_head", "position_head"):
        layers |= {f"{head}.0": params[head]["hidden"], f"{head}.2": params[head]["output"]}
    for index in range(model.config.blocks):
        block = dict(params[f"blocks_{index}"])
        parts = {**block.pop("attention"), **block.pop("feed_forward"), **block}
        layers |= {f"blocks.{index}.{name}": layer for name, layer in parts.items()}
    converted = {}
    for name, target in model.named_parameters():
        layer, _, kind = name.rpartition(".")
        arrays = layers[layer]
        array = np.array(
            arrays["bias"] if kind == "bias" else arrays.get("kernel", arrays.get("scale"))
        )
        if array.ndim == 4:
            array = array.transpose(3, 2, 0, 1)
        elif array.ndim == 2 and target[0].numel() <= len(target):
            array = array.T
        converted[name] = torch.tensor(array).reshape(target.shape)
    return converted

"""MotifNet and the discriminator in plain PyTorch: peers in benchmarks, and oracles in tests."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from civic_jax.relations.motifnet import MotifNetConfig


class BiLstm(nn.Module):
    """Two fused one-way LSTMs. Packed sequences would give the same, without the fused kernel."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.ways = nn.ModuleList(nn.LSTM(inputs, width, batch_first=True) for _ in range(2))

    def forward(self, inputs: Tensor, mask: Tensor) -> Tensor:
        slots = torch.arange(mask.shape[1], device=mask.device)
        mirror = ((mask.sum(1, keepdim=True) - 1 - slots) % len(slots))[..., None]
        backward = self.ways[1](inputs.take_along_dim(mirror, 1))[0].take_along_dim(mirror, 1)
        return torch.cat([self.ways[0](inputs)[0], backward], -1) * mask[..., None]


class TorchMotifNet(nn.Module):
    """It takes the features of boxes and of pairs ready-made."""

    def __init__(self, config: MotifNetConfig) -> None:
        super().__init__()
        classes, predicates = len(config.classes), len(config.predicates)
        words, place, context = config.embedding_width, config.position_width, config.context_width
        self.w_1, self.w_2 = (nn.Embedding(classes, words) for _ in range(2))
        self.position_code = nn.Linear(8, place)
        self.object_context = BiLstm(place + words, context)
        self.edge_context = BiLstm(2 * context + words, context)
        self.union_code = nn.Sequential(
            nn.Linear(17, place),
            nn.ReLU(),
            nn.Linear(place, place),
            nn.ReLU(),
            nn.Linear(place, config.pair_width),
        )
        self.w_h, self.w_t = (nn.Linear(2 * context, config.pair_width) for _ in range(2))
        self.w_r = nn.Linear(config.pair_width, predicates, bias=False)
        self.pair_bias = nn.Parameter(torch.zeros(classes, classes, predicates))
        self.drop = nn.Dropout(config.dropout)

    def forward(
        self, classes: Tensor, boxes: Tensor, mask: Tensor, pairs: Tensor, unions: Tensor
    ) -> Tensor:
        f = self.position_code(boxes).relu()
        c = self.drop(self.object_context(torch.cat([f, self.w_1(classes)], -1), mask))
        d = self.drop(self.edge_context(torch.cat([c, self.w_2(classes)], -1), mask))
        scene = torch.arange(len(pairs), device=pairs.device)[:, None]
        head, tail = (scene, pairs[..., 0]), (scene, pairs[..., 1])
        g = self.w_h(d)[head] * self.w_t(d)[tail] * self.union_code(unions)
        return self.w_r(g) + self.pair_bias[classes[head], classes[tail]]


def discriminator(inputs: int, width: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for size in (inputs, width):
        layers += [nn.Linear(size, width, bias=False), nn.BatchNorm1d(width)]
        layers += [nn.LeakyReLU(0.2), nn.Dropout(0.5)]
    return nn.Sequential(*layers, nn.Linear(width, 2))


def from_flax(params: Mapping[str, Any]) -> dict[str, Tensor]:
    """Flax MotifNet parameters as a `TorchMotifNet`'s state."""
    state = {f"{name}.weight": params[name]["embedding"] for name in ("w_1", "w_2")}
    layers = {name: params[name] for name in ("position_code", "w_h", "w_t", "w_r")}
    layers |= {f"union_code.{2 * i}": params["union_code"][f"Dense_{i}"] for i in range(3)}
    for name, layer in layers.items():
        state |= {f"{name}.{key.replace('kernel', 'weight')}": x.T for key, x in layer.items()}
    for name in ("object_context", "edge_context"):
        kernels, biases = (np.split(params[name]["Dense_0"][x].T, 2) for x in ("kernel", "bias"))
        for way in range(2):
            state |= {
                f"{name}.ways.{way}.weight_ih_l0": kernels[way],
                f"{name}.ways.{way}.weight_hh_l0": params[name]["recurrent"][way].T,
                f"{name}.ways.{way}.bias_ih_l0": biases[way],
                f"{name}.ways.{way}.bias_hh_l0": 0 * biases[way],
            }
    state["pair_bias"] = params["pair_bias"]
    return {name: torch.tensor(np.array(array)) for name, array in state.items()}

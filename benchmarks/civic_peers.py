"""PyTorch's side of the civic races. It gets its examples ready-made on the device."""

from typing import Any

import jax
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from civic_jax import benchmark
from civic_jax.relations import pretraining
from civic_jax.relations.geometry import box_geometry, pair_geometry
from civic_jax.relations.padding import ALL_PAIRS, MAX_OBJECTS
from streetgraph.benchmarking.work import Work
from torch_relations import TorchMotifNet, discriminator
from torch_tuning import DEVICE, bfloat16, fused_adam, repeated


def _tensors(*arrays: Any) -> list[Tensor]:
    tensors = (torch.tensor(np.array(array), device=DEVICE) for array in arrays)
    return [one.long() if one.dtype == torch.int32 else one for one in tensors]


def motifnet(batch_size: int, rounded: bool, compiled: bool = False) -> Work:
    """Pre-training, with its hidden labels, sampled background pairs, clipping and AdamW."""
    graphs = benchmark.random_scene_graphs(512)
    config = pretraining.config_for(graphs)
    scenes = pretraining.pad_graphs(config, graphs)
    classes, boxes, mask = scenes.objects
    unions = jax.jit(pair_geometry)(boxes[:, ALL_PAIRS[:, 0]], boxes[:, ALL_PAIRS[:, 1]])
    unrelated = pretraining.unrelated_pairs(scenes).reshape(len(mask), -1)
    labelled = scenes.pairs @ np.array([MAX_OBJECTS, 1])
    data = _tensors(
        classes, box_geometry(boxes), mask, unions, unrelated, labelled, scenes.predicates
    )
    (all_pairs,), model = _tensors(ALL_PAIRS), TorchMotifNet(config).to(DEVICE)
    optimizer = fused_adam(model.parameters(), 2e-3, weight_decay=0.05, decoupled_weight_decay=True)

    def loss_of(rows: Tensor) -> Tensor:
        classes, boxes, mask = (one[rows] for one in data[:3])
        unrelated, labelled, predicates = (one[rows] for one in data[4:])
        shown = classes * (torch.rand(classes.shape, device=DEVICE) > 0.35)
        draw, chosen = (unrelated * (1 + torch.rand(unrelated.shape, device=DEVICE))).topk(24)
        pairs = torch.cat([labelled, chosen], 1)
        targets = torch.cat([predicates.where(predicates > 0, -100), -100 * (draw == 0)], 1)
        logits = model(shown, boxes, mask, all_pairs[pairs], data[3][rows[:, None], pairs])
        return functional.cross_entropy(logits.flatten(0, 1).float(), targets.flatten())

    forward = torch.compile(loss_of) if compiled else loss_of

    def step() -> Tensor:
        optimizer.zero_grad()
        with bfloat16(rounded):
            loss = forward(torch.randint(len(graphs), (batch_size,), device=DEVICE))
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 5.0, foreach=True)
        optimizer.step()
        return loss.detach()

    call, steps = repeated(step)
    return Work(call, steps * batch_size, "scenes")


def adversarial(batch_size: int, rounded: bool, compiled: bool = False) -> Work:
    """Rounds of 3 discriminator steps and 1 model step."""
    model, pairs = benchmark.shipped_pairs()
    head, tail, union, seen = _tensors(*pairs.codes[:3], pairs.seen)
    width = model.config.pair_width
    adapted = nn.ModuleList(nn.Linear(head.shape[1], width) for _ in range(2)).to(DEVICE)
    judge = discriminator(2 * width, 4096).to(DEVICE)
    optimizers = fused_adam(judge.parameters(), 1.2e-2), fused_adam(adapted.parameters(), 1.2e-3)

    def loss_of(rows: Tensor, fooling: bool) -> Tensor:
        context = adapted[0](head[rows]) * adapted[1](tail[rows])
        logits = judge(torch.cat([context * union[rows], context], -1)).float()
        labels = seen[rows].long()
        return functional.cross_entropy(logits, 1 - 101 * labels if fooling else labels)

    forward = torch.compile(loss_of) if compiled else loss_of

    def call() -> float:
        for fooling in (False, False, False, True):
            judge.requires_grad_(not fooling)
            adapted.requires_grad_(fooling)
            optimizers[fooling].zero_grad()
            with bfloat16(rounded):
                loss = forward(torch.randint(len(seen), (batch_size,), device=DEVICE), fooling)
            loss.backward()
            optimizers[fooling].step()
        return loss.item()

    return Work(call, 4 * batch_size, "pairs")

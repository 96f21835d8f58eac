"""PyTorch's side of the road races. It gets its images and sequences ready-made on the device."""

from typing import Any

import numpy as np
import torch

import torch_streetmover
from ggt_jax.graphs import TileGraphs
from ggt_jax.models.paper.ggt import GgtConfig
from streetgraph.benchmarking.work import Work
from torch_ggt import TorchGgt
from torch_tuning import DEVICE, as_cuda_graph, bfloat16, fused_adam, repeated


def training(
    config: GgtConfig, examples: Any, batch_size: int, tuned: bool, mode: str | None = None
) -> Work:
    """`tuned` is bfloat16, fused Adam and a CUDA graph of the step. `mode` is torch.compile's."""
    tensors = [torch.tensor(array, device=DEVICE) for array in examples]
    model = TorchGgt(config).to(DEVICE)
    optimizer = (fused_adam if tuned else torch.optim.Adam)(
        model.parameters(), 3e-4, weight_decay=1e-5
    )
    loss_of = torch.compile(model, mode=mode) if mode else model

    def step() -> torch.Tensor:
        rows = torch.randint(len(tensors[0]), (batch_size,), device=DEVICE)
        optimizer.zero_grad()
        with bfloat16(tuned):
            loss = loss_of(*(tensor[rows] for tensor in tensors))
        loss.backward()
        optimizer.step()
        return loss.detach()

    # "reduce-overhead" makes CUDA graphs of its own, of the two passes but not of the optimiser.
    call, steps = repeated(as_cuda_graph(step) if tuned and mode != "reduce-overhead" else step)
    return Work(call, steps * batch_size, "tiles")


def decoding(
    config: GgtConfig, examples: Any, batch_size: int, tuned: bool, compiled: bool = False
) -> Work:
    """`tuned` is bfloat16, a key-value cache and a CUDA graph of all the steps."""
    dtype = torch.bfloat16 if tuned else torch.float32
    images = torch.tensor(examples[0], device=DEVICE)
    batch = images[torch.arange(batch_size) % len(images)]
    model = TorchGgt(config).to(DEVICE, dtype).eval()
    if compiled:  # In parts: all 108 passes through a block as one program take too long.
        for part in (model.encoder, *model.blocks):
            part.compile(dynamic=False)
        model.inputs = torch.compile(model.inputs, dynamic=False)  # type: ignore[method-assign]
    decode = as_cuda_graph(lambda: model.decode(batch.to(dtype), cached=tuned))
    return Work(lambda: decode().cpu(), batch_size, "tiles")


def streetmover(truth: TileGraphs, proposal: TileGraphs) -> Work:
    def listed(graphs: TileGraphs) -> list[Any]:
        tensors = (torch.tensor(np.array(x), device=DEVICE) for x in (graphs.nodes, graphs.links))
        return list(zip(*tensors, strict=True))

    pairs = listed(truth), listed(proposal)
    return Work(lambda: list(map(torch_streetmover.streetmover, *pairs)), len(pairs[0]), "pairs")

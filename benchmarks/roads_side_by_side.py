"""Times the full-size GGT in JAX and in PyTorch, in one run, and prints the rates as JSON.

usage: python benchmarks/roads_side_by_side.py [--data_dir=toulouse.npz] [--only=train|decode]

JAX's training includes shuffling, ordering and drawing each batch. PyTorch gets its images and
sequences ready-made in memory, and the same allocator settings. Contenders take turns, so that
a busy moment on the machine does not fall on one of them.
"""

import itertools
import json
import statistics
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np
import torch
from absl import app, flags

from ggt_jax import benchmark
from ggt_jax.graphs import TileGraphs
from ggt_jax.models.paper.ggt import Ggt, GgtConfig
from ggt_jax.models.paper.sequences import to_rows
from ggt_jax.tiles.ordering import canonical_order
from ggt_jax.tiles.rendering import render
from ggt_jax.tiles.tile_set import load_npz
from streetgraph.allocator import keep_freed_memory
from streetgraph.timing import measure
from torch_ggt import TorchGgt

_DATA = flags.DEFINE_string("data_dir", None, "An .npz of `paper` tiles; else random graphs.")
_BATCH = flags.DEFINE_integer("batch_size", 64, "Tiles in a batch.")
_ROUNDS = flags.DEFINE_integer("rounds", 5, "Turns that each contender gets.")
_ONLY = flags.DEFINE_enum("only", None, ["train", "decode"], "Time just one of the two.")
_COMPILE = flags.DEFINE_bool("compile", True, "Include torch.compile, which takes minutes.")
_DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
_TURN_SECONDS = 1.5
_CONFIG = GgtConfig()
Call = Callable[[], Any]


def _tensors(graphs: TileGraphs) -> list[torch.Tensor]:
    @jax.jit
    def prepare(graphs: TileGraphs) -> Any:
        rows = to_rows(jax.vmap(canonical_order)(graphs), _CONFIG.frontier)
        return jax.vmap(render)(graphs), rows, graphs.node_count

    return [torch.tensor(np.asarray(array), device=_DEVICE) for array in prepare(graphs)]


def _torch_training(tensors: list[torch.Tensor], bf16: bool, compiled: bool = False) -> Call:
    model = TorchGgt(_CONFIG).to(_DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), 3e-4, weight_decay=1e-5, fused=bf16 or None)
    loss_of = torch.compile(model) if compiled else model
    batches = itertools.cycle(torch.randperm(len(tensors[0])).split(_BATCH.value))

    def call() -> float:
        for rows in itertools.islice(batches, benchmark.STEPS_PER_CALL):
            optimizer.zero_grad()
            with torch.autocast(_DEVICE, torch.bfloat16, enabled=bf16):
                loss = loss_of(*(tensor[rows] for tensor in tensors))
            loss.backward()
            optimizer.step()
        return loss.item()

    return call


def _torch_decoding(images: torch.Tensor, cached: bool, dtype: torch.dtype) -> Call:
    model = TorchGgt(_CONFIG).to(_DEVICE, dtype).eval()
    return lambda: model.decode(images.to(dtype), cached).cpu()


def _race(calls: Mapping[str, Call], tiles: int) -> dict[str, dict[str, float]]:
    # A turn's first call is not counted: it finds the caches full of the last contender's data.
    turns = [
        {name: measure(call, tiles, _TURN_SECONDS, min_calls=2) for name, call in calls.items()}
        for _ in range(_ROUNDS.value)
    ]
    rates = {name: statistics.median(turn[name].per_second for turn in turns) for name in calls}
    return {
        name: {
            "tiles_per_second": round(rates[name], 1),
            "jax_is_faster_by": round(rates["jax"] / rates[name], 2),
            "first_call_seconds": round(turns[0][name].first_call_seconds, 1),
        }
        for name in calls
    }


def main(_: list[str]) -> None:
    keep_freed_memory()
    size = _BATCH.value
    graphs = load_npz(_DATA.value).split("train") if _DATA.value else benchmark.random_graphs(4096)
    sample = graphs.take(np.arange(8 * size) % len(graphs.nodes))
    tensors, model, results = _tensors(sample), Ggt(_CONFIG), {}
    if _ONLY.value != "decode":
        with benchmark.training_call(model, graphs, size) as ours:
            calls = {
                "jax": ours,
                "torch_float32": _torch_training(tensors, bf16=False),
                "torch_bf16_fused_adam": _torch_training(tensors, bf16=True),
            }
            if _COMPILE.value:
                calls["torch_bf16_fused_adam_compiled"] = _torch_training(tensors, True, True)
            results["train"] = _race(calls, benchmark.STEPS_PER_CALL * size)
    if _ONLY.value != "train":
        images = tensors[0][:size]
        calls = {
            "jax": benchmark.decoding_call(model, sample.take(slice(size))),
            "torch_float32_no_cache": _torch_decoding(images, False, torch.float32),
            "torch_bf16_cached": _torch_decoding(images, True, torch.bfloat16),
        }
        results["decode"] = _race(calls, size)
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    app.run(main)

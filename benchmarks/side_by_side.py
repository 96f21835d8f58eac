"""Races Streetgraph against PyTorch at its best, and prints the rates as JSON.

usage: python benchmarks/side_by_side.py [--data_dir=toulouse.npz] [--only=train,decode]

On a GPU the defaults are the whole GPU suite. Our training includes shuffling, ordering and drawing
each batch. A first call includes compiling, so empty both libraries' caches to compare those.
"""

import functools
import importlib
import json
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from absl import app, flags

import racing
from ggt_jax import benchmark
from ggt_jax.graphs import TileGraphs
from ggt_jax.metrics.streetmover import streetmover
from ggt_jax.models.paper.ggt import Ggt, GgtConfig
from ggt_jax.models.paper.sequences import to_rows
from ggt_jax.tiles.ordering import canonical_order
from ggt_jax.tiles.rendering import render
from ggt_jax.tiles.tile_set import load_npz
from streetgraph import mesh
from streetgraph.benchmarking.work import Work, training_work

_RACES = ["train", "decode", "streetmover", "motifnet", "adversarial"]
_DATA = flags.DEFINE_string("data_dir", None, "An .npz of `paper` tiles; else random graphs.")
_ONLY = flags.DEFINE_list(
    "only", None, f"Of {_RACES}. By default all, or on a GPU the first three."
)
_LARGE = flags.DEFINE_integer(
    "large_batch", 2048, "On a GPU, beside 64. Decoding takes 4 times this."
)
_ROUNDS = flags.DEFINE_integer("rounds", 5, "Turns that each contender gets.")
_SECONDS = flags.DEFINE_float("seconds", 1.5, "The length of a turn.")
_COMPILE = flags.DEFINE_bool("compile", True, "Include torch.compile, which takes minutes.")
flags.register_validator("only", lambda names: set(names or ()) <= set(_RACES), f"not in {_RACES}")
_CONFIG = GgtConfig()
bind = functools.partial


def _peer(function: str, *arguments: Any) -> Work:
    """Only a peer's own process imports PyTorch."""
    module, name = function.split(".")
    return getattr(importlib.import_module(module), name)(*arguments)


def _our_streetmover(truth: TileGraphs, proposal: TileGraphs) -> Work:
    return Work(
        lambda: np.asarray(streetmover(truth, proposal, "paper")), len(truth.nodes), "pairs"
    )


def _our_civic(name: str, batch_size: int) -> Work:
    training = getattr(importlib.import_module("civic_jax.benchmark"), f"{name}_training")
    task, batches = training(batch_size)
    return training_work(task, batches, "examples")


@jax.jit
def _examples(graphs: TileGraphs) -> Any:
    rows = to_rows(jax.vmap(canonical_order)(graphs), _CONFIG.frontier)
    return jax.vmap(render)(graphs), rows, graphs.node_count


def _races(graphs: TileGraphs) -> Iterator[tuple[str, racing.Race]]:
    model, examples = Ggt(_CONFIG), jax.device_get(_examples(benchmark.cycled(graphs, 512)))
    large = [] if mesh.on_cpu() else [_LARGE.value]
    for size in (64, *large):
        train = bind(_peer, "road_peers.training", _CONFIG, examples, size)
        race = {
            "jax": bind(benchmark.training_work, model, graphs, size),
            "torch_compiled": bind(train, True, "default"),
        }
        if mesh.on_cpu():
            race |= {"torch_tuned": bind(train, True), "torch_float32": bind(train, False)}
        elif size == 64:
            race["torch_compiled_reduce_overhead"] = bind(train, True, "reduce-overhead")
        yield f"train_{size}", race
    for size in (64, 256 if mesh.on_cpu() else 4 * _LARGE.value):
        decode = bind(_peer, "road_peers.decoding", _CONFIG, examples, size)
        ours = bind(benchmark.decoding_work, model, benchmark.cycled(graphs, size))
        race = {
            "jax": bind(ours, from_host=False),
            "torch_compiled": bind(decode, True, True),
            "torch_tuned": bind(decode, True),
        }
        if mesh.on_cpu():
            race["torch_float32_no_cache"] = bind(decode, False)
        yield f"decode_{size}", race

    pairs = graphs.sample(512), benchmark.cycled(graphs, 512)
    loop = bind(_peer, "road_peers.streetmover", *pairs)
    yield "streetmover_512", {"jax": bind(_our_streetmover, *pairs), "torch": loop}
    for name, size in (("motifnet", 32), ("adversarial", 128)):
        peer = bind(_peer, f"civic_peers.{name}", size)
        race = {
            "jax": bind(_our_civic, name, size),
            "torch_float32": bind(peer, False),
            "torch_tuned": bind(peer, True),
            "torch_compiled": bind(peer, True, True),
        }
        yield f"{name}_{size}", race


def main(_: list[str]) -> None:
    racing.share_the_gpu()
    graphs = load_npz(_DATA.value).split("train") if _DATA.value else benchmark.random_graphs(4096)
    chosen = _ONLY.value or (_RACES if mesh.on_cpu() else _RACES[:3])
    races = {
        race: {
            name: x for name, x in contenders.items() if _COMPILE.value or "compiled" not in name
        }
        for race, contenders in _races(graphs)
        if race.partition("_")[0] in chosen
    }
    results = racing.run_races(races, _ROUNDS.value, _SECONDS.value, at_once=not mesh.on_cpu())
    print(json.dumps({"device": jax.devices()[0].device_kind, **results}, indent=2))


if __name__ == "__main__":
    app.run(main)

"""What makes a PyTorch peer as fast as it can be."""

from collections.abc import Callable, Iterable
from typing import Any

import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
_GRAPH_REPLAYS = 20
_WARM_UP_CALLS = 3

torch.backends.cudnn.benchmark = True
torch.backends.cuda.matmul.allow_tf32 = True
torch._dynamo.config.recompile_limit = 64  # Decoding compiles a block for each step.


def bfloat16(enabled: bool = True) -> torch.autocast:
    # A CUDA graph cannot capture the cache of rounded weights.
    return torch.autocast(DEVICE, torch.bfloat16, enabled, cache_enabled=DEVICE == "cpu")


def fused_adam(parameters: Iterable[Any], rate: float, **options: Any) -> torch.optim.Adam:
    return torch.optim.Adam(parameters, rate, fused=True, capturable=DEVICE == "cuda", **options)


def as_cuda_graph(function: Callable[[], torch.Tensor]) -> Callable[[], torch.Tensor]:
    """On a GPU, the first call records all of `function` as one graph, and the rest replay it."""
    if DEVICE == "cpu":
        return function
    graph = torch.cuda.CUDAGraph()
    results: list[torch.Tensor] = []

    def replay() -> torch.Tensor:
        if not results:
            torch.cuda.synchronize()
            with torch.cuda.stream(torch.cuda.Stream()):
                for _ in range(_WARM_UP_CALLS):
                    function()
            torch.cuda.synchronize()
            with torch.cuda.graph(graph):
                results.append(function())
        graph.replay()
        return results[0]

    return replay


def repeated(step: Callable[[], torch.Tensor]) -> tuple[Callable[[], float], int]:
    """(a call that takes several steps and waits only for the last, how many)."""
    steps = 2 if DEVICE == "cpu" else _GRAPH_REPLAYS
    return lambda: [step() for _ in range(steps)][-1].item(), steps

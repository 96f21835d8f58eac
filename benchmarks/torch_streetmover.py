"""StreetMover by the paper's protocol in PyTorch, one pair at a time."""

import math

import torch
from torch import Tensor

POINTS = 100
EPSILON = 1e-5


def point_cloud(nodes: Tensor, links: Tensor) -> Tensor:
    later, earlier = links.tril(-1).nonzero().T
    starts, steps = nodes[earlier], nodes[later] - nodes[earlier]
    lengths = steps.norm(dim=1)
    ends = lengths.cumsum(0)
    arcs = torch.arange(POINTS, device=nodes.device) * ends[-1] / (POINTS - 0.99)
    edge = torch.searchsorted(ends, arcs, right=True)
    return starts[edge] + (1 - (ends[edge] - arcs) / lengths[edge])[:, None] * steps[edge]


@torch.inference_mode()
def streetmover(truth: tuple[Tensor, Tensor], proposal: tuple[Tensor, Tensor]) -> float:
    """Each graph is (nodes, adjacency) and has an edge."""
    costs = (point_cloud(*truth)[:, None] - point_cloud(*proposal)).square().sum(-1)
    u = v = costs.new_zeros(POINTS)
    for _ in range(10):
        change = -EPSILON * (math.log(POINTS) + ((u[:, None] + v - costs) / EPSILON).logsumexp(1))
        u = u + change
        v = v - EPSILON * (math.log(POINTS) + ((u[:, None] + v - costs) / EPSILON).logsumexp(0))
        if change.abs().sum() < 0.1:
            break
    return (((u[:, None] + v - costs) / EPSILON).softmax(0) * costs).sum().item() / POINTS

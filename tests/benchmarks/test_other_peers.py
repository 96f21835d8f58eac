import jax
import numpy as np
import pytest

from civic_jax.benchmark import random_scene_graphs
from civic_jax.relations.geometry import box_geometry, pair_geometry
from civic_jax.relations.motifnet import MotifNet
from civic_jax.relations.pretraining import config_for, pad_graphs
from ggt_jax.benchmark import random_graphs
from ggt_jax.metrics.streetmover import streetmover

torch = pytest.importorskip("torch")


def test_the_streetmover_loop_gives_our_values():
    import road_peers

    pairs = random_graphs(16, seed=1), random_graphs(16, seed=2)
    theirs = road_peers.streetmover(*pairs).call()
    np.testing.assert_allclose(streetmover(*pairs, "paper"), theirs, rtol=0.02)


def test_the_torch_motifnet_gives_our_logits():
    from torch_relations import TorchMotifNet, from_flax

    graphs, random = random_scene_graphs(3), np.random.default_rng(0)
    config = config_for(graphs)
    objects, pairs, *_ = pad_graphs(config, graphs)
    shapes = jax.eval_shape(MotifNet(config).init, jax.random.key(0), objects, pairs)
    variables = jax.tree.map(lambda x: np.float32(random.normal(0, 0.1, x.shape)), shapes)
    peer = TorchMotifNet(config).eval()
    peer.load_state_dict(from_flax(variables["params"]))
    ends = (np.take_along_axis(objects.boxes, pairs[..., end, None], 1) for end in (0, 1))
    inputs = objects.classes, box_geometry(objects.boxes), objects.mask, pairs, pair_geometry(*ends)
    theirs = peer(*(torch.tensor(np.array(array)) for array in inputs)).detach()
    ours = jax.jit(MotifNet(config).apply)(variables, objects, pairs)
    np.testing.assert_allclose(ours, theirs, atol=1e-4)

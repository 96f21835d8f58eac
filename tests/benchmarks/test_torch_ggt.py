import jax
import numpy as np
import pytest

from ggt_jax.benchmark import random_graphs
from ggt_jax.models.catalogue import build_model
from ggt_jax.models.decoding import decode
from ggt_jax.models.paper.sequences import to_graphs, to_rows
from ggt_jax.tiles.ordering import canonical_order
from ggt_jax.training.task import initial_variables

torch = pytest.importorskip("torch")
torch_ggt = pytest.importorskip("torch_ggt")

SMALL = {"width": 32, "blocks": 2, "heads": 4, "feed_forward": 48, "context_hidden": 40}
GRAPHS = random_graphs(8)
IMAGES = np.random.default_rng(0).uniform(size=(8, 64, 64)).astype(np.float32)


def twins(dtype):
    model = build_model("ggt", {**SMALL, "dtype": dtype})
    variables = jax.jit(initial_variables, static_argnums=0)(model, jax.random.key(0))
    random = np.random.default_rng(1)
    # Zero biases and unit scales would hide their own misuse.
    variables["params"] = jax.tree.map(
        lambda x: x + random.normal(0, 0.1, x.shape) if x.ndim == 1 else x, variables["params"]
    )
    peer = torch_ggt.TorchGgt(model.config)
    peer.load_state_dict(torch_ggt.from_flax(variables["params"], peer), strict=False)
    return model, variables, peer


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-3), ("bfloat16", 0.15)])
def test_loss_and_gradients_match_pytorch(dtype, tolerance, packed):
    model, variables, peer = twins(dtype)
    graphs, layout = model.arrange(GRAPHS) if packed else (GRAPHS, None)
    assert (layout is not None) == packed

    def loss(params):
        arguments = (
            {**variables, "params": params},
            IMAGES,
            graphs,
            jax.random.key(0),
            True,
            layout,
        )
        return model.apply(*arguments, method="loss", mutable=["batch_stats"])[0][0]

    value, gradients = jax.jit(jax.value_and_grad(loss))(variables["params"])
    rows = to_rows(jax.jit(jax.vmap(canonical_order))(graphs), 4)
    expected = peer(*(torch.tensor(np.asarray(x)) for x in (IMAGES, rows, graphs.node_count)))
    expected.backward()
    assert value == pytest.approx(expected.item(), rel=tolerance / 50)
    ours = torch_ggt.from_flax(gradients, peer)
    for name, parameter in peer.named_parameters():
        assert (ours[name] - parameter.grad).norm() <= tolerance * parameter.grad.norm(), name


@pytest.mark.parametrize("cached", [False, True])
def test_the_peer_decodes_the_same_graphs(cached):
    model, variables, peer = twins("float32")
    ours = decode(model, variables, IMAGES)
    theirs = to_graphs(peer.eval().decode(torch.tensor(IMAGES), cached).numpy()[:, :9])
    assert ours.node_count.max() > 2
    np.testing.assert_array_equal(ours.links, theirs.links)
    np.testing.assert_allclose(ours.nodes, theirs.nodes, atol=1e-4)

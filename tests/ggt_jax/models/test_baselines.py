import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from ggt_jax.graphs import stack_graphs
from ggt_jax.models.catalogue import build_model
from ggt_jax.models.decoding import decode
from ggt_jax.models.paper.loss import reconstruction_loss
from ggt_jax.models.paper.recurrent import Gru
from ggt_jax.models.paper.sequences import to_graphs, to_rows

TINY = {"max_nodes": 5, "width": 16, "dtype": "float32"}
SMALL = {
    "graph_rnn": {"layers": 2, "edge_layers": 2},
    "ggt_no_ca": {"blocks": 1, "heads": 2, "feed_forward": 16},
}
IMAGES = np.random.default_rng(0).uniform(size=(12, 64, 64)).astype(np.float32)


def dense(inputs, outputs):
    return (inputs + 1) * outputs


def gru(inputs, width):
    return dense(inputs, 3 * width) + dense(width, 3 * width)


def head(inputs, hidden, outputs):
    return dense(inputs, hidden) + dense(hidden, outputs)


HEADS = head(256, 128, 4) + head(256, 128, 2)
BLOCK = 4 * dense(256, 256) + head(256, 2048, 256) + 4 * 256
NODE_LEVEL = gru(906, 256) + 3 * gru(256, 256) + head(256, 128, 16) + head(256, 128, 2)


@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("mlp", head(900, 1600, 36) + head(900, 1600, 18)),
        ("rnn", gru(906, 256) + HEADS),
        ("graph_rnn", NODE_LEVEL + gru(1, 16) + 3 * gru(16, 16) + head(16, 16, 1)),
        ("ggt_no_ca", dense(906, 256) + 12 * BLOCK + HEADS),
    ],
)
def test_decoders_have_the_sizes_of_appendix_a2(random_variables, name, size):
    params = random_variables(build_model(name, {}))["params"]
    del params["encoder"]
    assert sum(leaf.size for leaf in jax.tree.leaves(params)) == size


def test_the_gru_equals_flaxs():
    random = np.random.default_rng(0)
    inputs, first = random.normal(size=(3, 5, 7)), random.normal(size=(3, 1, 4))
    shapes = jax.eval_shape(Gru("float32").init, jax.random.key(0), inputs, first)
    variables = jax.tree.map(lambda leaf: random.normal(size=leaf.shape), shapes)
    new, old = (variables["params"][name] for name in ("inputs_0", "state_0"))
    theirs = {}
    for index, gate in enumerate("rzn"):
        part = slice(4 * index, 4 * index + 4)
        theirs[f"i{gate}"] = {"kernel": new["kernel"][:, part], "bias": new["bias"][part].copy()}
        theirs[f"h{gate}"] = {"kernel": old["kernel"][:, part], "bias": old["bias"][part]}
        if gate != "n":
            theirs[f"i{gate}"]["bias"] += theirs[f"h{gate}"].pop("bias")
    expected = nn.RNN(nn.GRUCell(4)).apply(
        {"params": {"cell": theirs}}, inputs, initial_carry=first[:, 0]
    )
    ours = jax.jit(Gru("float32").apply)(variables, inputs, first)[0]
    np.testing.assert_allclose(ours, expected, atol=1e-5)


@pytest.mark.parametrize("name", SMALL)
def test_decoding_equals_teacher_forcing_on_its_own_output(random_variables, name):
    model = build_model(name, {**SMALL[name], **TINY})
    variables = random_variables(model)
    params = variables["params"]
    params.get("edge_head", params["link_head"])["output"]["bias"] += 0.3
    decoded = decode(model, variables, IMAGES)
    assert decoded.node_count.max() == 5
    link_logits, positions = jax.jit(model.apply)(variables, IMAGES, to_rows(decoded, 4))
    forced = to_graphs(np.concatenate([jax.nn.sigmoid(link_logits), positions], axis=-1)[:, :5])
    for ours, expected in zip(decoded, forced, strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-5)


def test_a_graph_rnn_link_depends_on_just_the_links_before_it(random_variables):
    model = build_model("graph_rnn", {**SMALL["graph_rnn"], **TINY})
    variables = random_variables(model)

    def logits(links):
        return model.apply(variables, np.ones(16, np.float32), links, method="link_logits")

    slopes = jax.jit(jax.jacobian(logits))(np.ones(4, np.float32))
    np.testing.assert_array_equal(slopes != 0, np.tri(4, k=-1))


def test_the_mlp_is_trained_towards_what_it_decodes(random_variables):
    """Outputs that are written by hand decode to a graph, and have no loss against that graph."""
    model = build_model("mlp", {"head_hidden": 4, "max_nodes": 4})
    variables = random_variables(model)
    nodes = np.array([(-0.5, 0.5), (0.5, 0.5), (0.5, -0.5), (0.9, 0.9)])

    def writing(link_logits):
        for name, bias in (("link_head", link_logits), ("position_head", np.arctanh(nodes))):
            output = variables["params"][name]["output"]
            output.update(kernel=0 * output["kernel"], bias=np.float32(bias).ravel())
        return variables

    path = stack_graphs([(nodes[[2, 0, 1]], [(1, 2), (2, 0)])], 4)
    arguments = IMAGES[:1], path, jax.random.key(0)
    loss = jax.jit(lambda ours: model.apply(ours, *arguments, False, method="loss")[0])
    assert loss(writing([20, -20, 20, -20, -20, -20])) < 1e-6
    decoded = decode(model, writing([-20, -20, -20, 20, -20, 20]), IMAGES[:1])
    expected = stack_graphs([(nodes[[0, 2, 3]], [(0, 2), (1, 2)])], 4)
    for ours, theirs in zip(decoded, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-6)


def test_the_loss_under_both_conventions():
    is_real = jnp.array([[True], [True], [False]])
    predicted, true = (jnp.zeros((3, 4)), jnp.zeros((3, 2))), (np.ones((3, 4)), np.ones((3, 2)) / 2)
    total, parts = reconstruction_loss(predicted, true, (is_real, is_real), 0.3)
    assert total == pytest.approx(0.3 * np.log(2) + 0.7 * 0.25)
    assert parts["padded"] == pytest.approx(total * 2 / 3)

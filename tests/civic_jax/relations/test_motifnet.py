import jax
import numpy as np
import pytest

from civic_jax.relations.geometry import box_geometry, pair_geometry
from civic_jax.relations.padding import MAX_OBJECTS, pad_objects, pad_scene
from civic_jax.relations.recurrent import ObjectDecoder
from civic_jax.relations.scene import Scene
from streetgraph.batching import stack

torch = pytest.importorskip("torch")


def dense(layer, x):
    return x @ layer["kernel"] + layer.get("bias", 0)


def bilstm(params, inputs):
    """PyTorch's LSTM with the same weights."""
    width = params["recurrent"].shape[1]
    lstm, weights = torch.nn.LSTM(inputs.shape[1], width, bidirectional=True), {}
    kernels, biases = (np.split(params["Dense_0"][x], 2, -1) for x in ("kernel", "bias"))
    for way, name in enumerate(("l0", "l0_reverse")):
        weights[f"weight_ih_{name}"] = kernels[way].T
        weights[f"weight_hh_{name}"] = params["recurrent"][way].T
        weights[f"bias_ih_{name}"], weights[f"bias_hh_{name}"] = biases[way], np.zeros(4 * width)
    lstm.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    return lstm(torch.tensor(inputs, dtype=torch.float32))[0].detach().numpy()


def test_padded_logits_equal_the_equations_on_the_unpadded_scene(small_model):
    p = small_model.params
    labels = ["street", "pothole", "car"]
    boxes = np.array([[0, 0.5, 1, 1], [0.6, 0.7, 0.9, 0.8], [0.1, 0, 0.3, 0.6]])
    objects, order = pad_objects(small_model.config, labels, boxes * 640 + 7, range(3))
    assert order.tolist() == [2, 0, 1]
    boxes, o = boxes[order], [small_model.config.classes.index(labels[i]) for i in order]

    f = np.maximum(dense(p["position_code"], box_geometry(boxes)), 0)
    c = bilstm(p["object_context"], np.hstack([f, p["w_1"]["embedding"][o]]))
    d = bilstm(p["edge_context"], np.hstack([c, p["w_2"]["embedding"][o]]))
    *hidden, last = p["union_code"].values()
    union = pair_geometry(boxes[2], boxes[1])
    for layer in hidden:
        union = np.maximum(dense(layer, union), 0)
    g = dense(p["w_h"], d[2]) * dense(p["w_t"], d[1]) * dense(last, union)
    expected = dense(p["w_r"], g) + p["pair_bias"][o[2], o[1]]

    objects.boxes[3:], objects.classes[3:] = 0.5, 1
    apply = jax.jit(small_model.network.apply)
    logits = apply({"params": p}, stack([objects]), np.array([[[2, 1]]]))
    np.testing.assert_allclose(logits[0, 0], expected, atol=1e-4)


def test_many_issues_do_not_crowd_out_their_context(small_model):
    labels = ("pothole",) * 30 + ("street",)
    boxes = np.tile([0.0, 0, 1, 1], (31, 1))
    scene = Scene(labels, boxes, np.linspace(1, 0.1, 31), np.arange(31) < 30)
    assert sorted(pad_scene(small_model.config, scene)[1]) == [*range(MAX_OBJECTS - 1), 30]


@pytest.mark.parametrize("forced", [False, True])
def test_the_decoder_is_an_lstm_cell_fed_the_label_before(forced):
    rng, decoder = np.random.default_rng(0), ObjectDecoder(5, 4, "float32")
    c, truth = rng.normal(size=(1, 6, 3)).astype(np.float32), rng.integers(1, 5, (1, 6), np.int32)
    shapes = jax.eval_shape(decoder.init, jax.random.key(0), c, truth)["params"]
    p = jax.tree.map(lambda x: rng.normal(size=x.shape).astype(x.dtype), shapes)
    cell = torch.nn.LSTMCell(3 + 5, 4)
    weights = {
        "weight_ih": np.vstack([p["Dense_0"]["kernel"], p["previous"]]).T,
        "weight_hh": p["recurrent"].T,
        "bias_ih": p["Dense_0"]["bias"],
        "bias_hh": np.zeros(16),
    }
    cell.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    logits = decoder.apply({"params": p}, c, truth if forced else None)[0]
    state, label = None, 0
    for step in range(6):
        state = cell(torch.tensor(np.append(c[0, step], np.eye(5)[label])).float(), state)
        expected = (p["w_o"] @ state[0].detach().numpy() + p["b_o"])[1:]
        np.testing.assert_allclose(logits[step, 1:], expected, atol=1e-4)
        label = truth[0, step] if forced else 1 + expected.argmax()
    assert (logits.argmax(-1) > 0).all()

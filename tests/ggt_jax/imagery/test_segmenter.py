import jax
import numpy as np
import pytest
import safetensors.torch
import torch
from torch import nn

from ggt_jax.imagery.pretrained import encoder_variables
from ggt_jax.imagery.scene_splits import split_scenes
from ggt_jax.imagery.segmenting import SHIPPED, build_segmenter, segmenter_of
from streetgraph.errors import UserError
from streetgraph.weights import load_weights


def test_pretrained_layers_compute_what_they_do_in_pytorch(tmp_path):
    torch.manual_seed(0)
    layers = {"conv1": nn.Conv2d(3, 64, 7, 2, 3, bias=False), "bn1": nn.BatchNorm2d(64)}
    stem = nn.ModuleDict(layers).eval()
    for name, tensor in stem.bn1.state_dict().items():
        if "batches" not in name:
            tensor.uniform_(0.5, 1.5)
    safetensors.torch.save_file(stem.state_dict(), tmp_path / "model.safetensors")
    model, picture = build_segmenter({"stages": 1}), torch.rand(1, 3, 32, 32)
    inputs = picture.permute(0, 2, 3, 1).numpy()
    variables, given = jax.jit(model.init)(jax.random.key(0), inputs), encoder_variables(tmp_path)
    variables = {kind: variables[kind] | given[kind] for kind in variables}
    _, seen = model.apply(variables, inputs, capture_intermediates=True)
    mean, spread = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    expected = stem.bn1(stem.conv1((picture - mean) / spread)).permute(0, 2, 3, 1).detach()
    np.testing.assert_allclose(seen["intermediates"]["bn1"]["__call__"][0], expected, atol=1e-4)


def test_eight_views_make_the_output_turn_with_the_picture():
    picture = np.random.default_rng(0).random((48, 48, 3), np.float32)
    picture[10:18] = 0.6
    segment = segmenter_of(load_weights(SHIPPED), views=8)
    np.testing.assert_allclose(segment(np.rot90(picture)), np.rot90(segment(picture)), atol=1e-5)


def test_scenes_are_split_by_pattern_or_by_tenths():
    names = [f"s{number:02}" for number in range(30)]
    by_tenths = list(split_scenes(names).values())
    assert [by_tenths.count(split) for split in ("train", "validation", "test")] == [24, 3, 3]
    named = split_scenes(names, ["S0[12]"], ["s0*"])
    assert [named[name] for name in ("s01", "s03", "s10")] == ["validation", "test", "train"]
    with pytest.raises(UserError, match="matches no"):
        split_scenes(names, ["t*"])
    with pytest.raises(UserError, match="each need an image"):
        split_scenes(["only"])

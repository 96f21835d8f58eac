"""ImageNet weights for the segmenter's encoder."""

from typing import Any

import safetensors.numpy
from flax import traverse_util

from streetgraph.hub import model_file

ENCODER = "timm/resnet18.a1_in1k"
_NORM_PATHS = {
    "weight": ("params", "scale"),
    "bias": ("params", "bias"),
    "running_mean": ("batch_stats", "mean"),
    "running_var": ("batch_stats", "var"),
}


def encoder_variables(model: str = ENCODER) -> dict[str, Any]:
    """A timm ResNet-18, from the Hub or a folder, as the segmenter's variables."""
    variables = {}
    for name, array in safetensors.numpy.load_file(model_file(model, "model.safetensors")).items():
        layer, _, kind = name.rpartition(".")
        if array.ndim == 4:
            variables["params", layer, "kernel"] = array.transpose(2, 3, 1, 0)
        elif kind in _NORM_PATHS:
            collection, leaf = _NORM_PATHS[kind]
            variables[collection, layer, leaf] = array
    return traverse_util.unflatten_dict(variables)

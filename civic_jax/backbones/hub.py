"""Pretrained models in the transformers layout, from the Hugging Face Hub or a folder."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
import safetensors

from streetgraph.errors import UserError
from streetgraph.hub import model_file

OWLVIT = "google/owlvit-base-patch32"
DINOV2 = "facebook/dinov2-small"
VGG16 = "timm/vgg16.tv_in1k"

Tensors = Callable[[str], np.ndarray]


def open_model(model: str, model_type: str) -> tuple[dict[str, Any], Tensors]:
    """A model's configuration, and a function that reads one of its tensors by name."""
    try:
        config = json.loads(model_file(model, "config.json").read_bytes())
        if config.get("model_type") != model_type:
            raise UserError(f"{model} is of type {config.get('model_type')}, not {model_type}")
        tensors = safetensors.safe_open(model_file(model, "model.safetensors"), "numpy")
    except (json.JSONDecodeError, safetensors.SafetensorError) as error:
        raise UserError(f"{model} is damaged ({error}): download it again") from error
    return config, tensors.get_tensor

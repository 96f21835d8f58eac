"""Pretrained models in the transformers layout, from the Hugging Face Hub or a folder."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import safetensors

from streetgraph.errors import UserError

OWLVIT = "google/owlvit-base-patch32"
DINOV2 = "facebook/dinov2-small"
# The shipped weights were made with exactly these.
_REVISIONS = {
    OWLVIT: "cbc355fb364588351c5d51c7f74465e8e7ec6f72",
    DINOV2: "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
}

Tensors = Callable[[str], np.ndarray]


def model_file(model: str, name: str) -> Path:
    """The file `name` of a folder or of a Hub model, which is downloaded once."""
    if Path(model).is_dir():
        if not Path(model, name).is_file():
            raise UserError(f"{model} has no {name}: give a folder with the model's Hub files")
        return Path(model, name)
    import huggingface_hub

    try:
        return Path(huggingface_hub.hf_hub_download(model, name, revision=_REVISIONS.get(model)))
    except Exception as error:  # Each HTTP client that the Hub library has used raises its own.
        raise UserError(
            f"cannot get {name} of {model} ({type(error).__name__}): connect to huggingface.co "
            "once, or name a folder that holds the model's files (see --help)"
        ) from error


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

"""Files of pretrained models, from the Hugging Face Hub or a folder."""

import errno
import logging
from pathlib import Path

from streetgraph.atomic import naming_a_full_disk
from streetgraph.errors import UserError

_log = logging.getLogger(__name__)

# The shipped weights were made with exactly these.
_REVISIONS = {
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "google/owlvit-base-patch32": "cbc355fb364588351c5d51c7f74465e8e7ec6f72",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    "timm/resnet18.a1_in1k": "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "timm/vgg16.tv_in1k": "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
}


def model_file(model: str, name: str) -> Path:
    """The file `name` of a folder or of a Hub model, which is downloaded once."""
    if Path(model).is_dir():
        if not Path(model, name).is_file():
            raise UserError(f"{model} has no {name}: give a folder with the model's Hub files")
        return Path(model, name)
    import huggingface_hub.constants

    revision = _REVISIONS.get(model)
    try:
        kept = huggingface_hub.try_to_load_from_cache(model, name, revision=revision)
        if isinstance(kept, str):
            return Path(kept)
        _log.info("downloading %s of %s", name, model)
        with naming_a_full_disk(huggingface_hub.constants.HF_HUB_CACHE):
            return Path(huggingface_hub.hf_hub_download(model, name, revision=revision))
    except Exception as error:  # Each HTTP client that the Hub library has used raises its own.
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EACCES, errno.EROFS):
            raise
        raise UserError(
            f"cannot get {name} of {model} ({type(error).__name__}): connect to huggingface.co "
            "once, or name a folder that holds the model's files (see --help)"
        ) from error

"""The weights file: one safetensors file with a model's arrays, config, role and format version."""

import dataclasses
import json
import zlib
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import safetensors.numpy
from etils import epath
from flax import traverse_util

from streetgraph.atomic import write_atomically
from streetgraph.errors import UserError

FORMAT_VERSION = 1
BEST_WEIGHTS = "best.safetensors"
_HEADER = "streetgraph"
_MAX_HEADER_BYTES = 100_000_000  # As in safetensors.


@dataclasses.dataclass(frozen=True)
class ModelSpec:
    """What a set of weights is.

    Attributes:
      name: the model, as `--model` names it.
      role: the part it plays in a pipeline; a checkpoint replaces the shipped model of its role.
      config: JSON values that rebuild the model.
    """

    name: str
    role: str
    config: Mapping[str, Any]


@dataclasses.dataclass(frozen=True)
class Weights:
    """A model's spec with its nested dictionaries of arrays."""

    spec: ModelSpec
    params: Mapping[str, Any]
    model_state: Mapping[str, Any] = dataclasses.field(default_factory=dict)

    @property
    def variables(self) -> dict[str, Any]:
        """The first argument of Flax's `apply`."""
        return {"params": self.params, **self.model_state}


def save_weights(path: epath.PathLike, weights: Weights, *, half: bool = False) -> None:
    """Writes `weights`; `half` stores float32 matrices as float16, which loading widens again."""
    tree = {"params": dict(weights.params), "model_state": dict(weights.model_state)}
    arrays = {}
    for name, value in traverse_util.flatten_dict(tree, sep="/").items():
        array = np.asarray(value, order="C")
        narrow = half and array.dtype == np.float32 and array.ndim > 1
        arrays[name] = array.astype(np.float16) if narrow else array
    spec = dataclasses.asdict(weights.spec)
    header = {"format_version": FORMAT_VERSION, "checksum": _checksum(arrays), **spec}
    write_atomically(path, safetensors.numpy.save(arrays, {_HEADER: json.dumps(header)}))


def load_weights(path: epath.PathLike) -> Weights:
    """Reads a weights file, or the best weights of a training work directory."""
    file = epath.Path(path)
    if file.is_dir():
        file = file / BEST_WEIGHTS
    if not file.exists():
        raise UserError(f"{file} does not exist: give a weights file or a training --workdir")
    try:
        # safetensors reads metadata from local paths only, and work directories may be remote.
        with file.open("rb") as stream:
            length = min(int.from_bytes(stream.read(8), "little"), _MAX_HEADER_BYTES)
            header = json.loads(json.loads(stream.read(length))["__metadata__"][_HEADER])
        check_format_version(file, header["format_version"], FORMAT_VERSION)
        spec = ModelSpec(header["name"], header["role"], header["config"])
        arrays = safetensors.numpy.load(file.read_bytes())
        if header.get("checksum") not in (None, _checksum(arrays)):
            raise ValueError("the arrays have changed")
    except UserError:
        raise
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise UserError(
            f"{file} is damaged or is not a Streetgraph weights file: give one that training wrote"
        ) from error
    wide = {
        name: array.astype(np.float32) if array.dtype == np.float16 else array
        for name, array in arrays.items()
    }
    tree = traverse_util.unflatten_dict(wide, sep="/")
    return Weights(spec, tree.get("params", {}), tree.get("model_state", {}))


def _checksum(arrays: Mapping[str, np.ndarray]) -> int:
    return sum(zlib.crc32(array.tobytes()) for array in arrays.values())


def load_by_role(
    checkpoints: Iterable[epath.PathLike], shipped: Mapping[str, epath.PathLike]
) -> dict[str, Weights]:
    """The weights for each role in `shipped`; each checkpoint replaces the model of its role."""
    chosen: dict[str, Weights] = {}
    for path in checkpoints:
        weights = load_weights(path)
        role = weights.spec.role
        if role not in shipped:
            needed = " or ".join(shipped)
            raise UserError(f"{path} holds a {role} model: give a {needed} checkpoint")
        if role in chosen:
            raise UserError(f"{path} is a second {role} checkpoint: give only one of each role")
        chosen[role] = weights
    return {role: chosen.get(role) or load_weights(path) for role, path in shipped.items()}


def check_format_version(path: epath.PathLike, found: int, supported: int) -> None:
    """Refuses a stored file that a later release wrote."""
    if found > supported:
        raise UserError(
            f"{path} has format version {found} and this release reads up to {supported}: "
            "upgrade streetgraph"
        )

"""The one place that decides sharding: parameters on every device, batches split between them.

Training spans the devices of all hosts. Everything else runs on this host's own.
"""

from collections.abc import Sequence

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

DATA_AXIS = "data"
Devices = Sequence[jax.Device] | None


def on_cpu() -> bool:
    """Whether to take the forms that suit XLA's CPU backend over those for a GPU or TPU."""
    return jax.default_backend() == "cpu"


def _mesh(devices: Devices) -> Mesh:
    return Mesh(np.array(devices or jax.local_devices()), (DATA_AXIS,))


def replicated(devices: Devices = None) -> NamedSharding:
    """A whole copy on each of `devices`, which are this host's by default."""
    return NamedSharding(_mesh(devices), PartitionSpec())


def split_by_batch(devices: Devices = None, axis: int = 0) -> NamedSharding:
    """One axis divided between `devices`, which are this host's by default."""
    return NamedSharding(_mesh(devices), PartitionSpec(*[None] * axis, DATA_AXIS))

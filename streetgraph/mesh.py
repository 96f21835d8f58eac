"""The one place that decides sharding: parameters on every device, batches split between them."""

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

DATA_AXIS = "data"


def on_cpu() -> bool:
    """Whether to take the forms that suit XLA's CPU backend over those for a GPU or TPU."""
    return jax.default_backend() == "cpu"


def _mesh() -> Mesh:
    return Mesh(np.array(jax.devices()), (DATA_AXIS,))


def replicated() -> NamedSharding:
    """A whole copy on each device."""
    return NamedSharding(_mesh(), PartitionSpec())


def split_by_batch(axis: int = 0) -> NamedSharding:
    """One axis divided between the devices."""
    return NamedSharding(_mesh(), PartitionSpec(*[None] * axis, DATA_AXIS))

"""The one place that decides sharding: parameters on every device, batches split between them."""

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

DATA_AXIS = "data"


def _mesh() -> Mesh:
    return Mesh(np.array(jax.devices()), (DATA_AXIS,))


def replicated() -> NamedSharding:
    """A whole copy on each device."""
    return NamedSharding(_mesh(), PartitionSpec())


def split_by_batch() -> NamedSharding:
    """The leading axis divided between the devices."""
    return NamedSharding(_mesh(), PartitionSpec(DATA_AXIS))

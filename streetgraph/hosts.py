"""One run on several machines, each of which starts the same command."""

from typing import Any

from absl import flags

from streetgraph.errors import UserError


def define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_string(
        "coordinator",
        None,
        "To train on several machines: the first one's HOST:PORT, or `auto` under Slurm or on a "
        "TPU VM.",
        flag_values=values,
    )
    flags.DEFINE_integer("hosts", None, "How many machines.", lower_bound=1, flag_values=values)
    flags.DEFINE_integer("host", None, "Which one, from 0.", lower_bound=0, flag_values=values)


def join(coordinator: str | None, hosts: int | None = None, host: int | None = None) -> None:
    """Waits for the other machines. Call it before anything else uses JAX."""
    import jax  # Commands import this module for their --help.

    if coordinator in (None, "auto") and (hosts, host) != (None, None):
        raise UserError("--hosts and --host go with --coordinator=HOST:PORT")
    if coordinator == "auto":
        try:
            jax.distributed.initialize()
        except ValueError as error:
            raise UserError(
                "--coordinator=auto found no cluster: give --coordinator=HOST:PORT, --hosts, --host"
            ) from error
    elif coordinator is not None:
        has_port = coordinator.rpartition(":")[2].isdigit()
        if not has_port or hosts is None or host is None or host >= hosts:
            raise UserError("give --coordinator=HOST:PORT, --hosts=N and --host from 0 to N - 1")
        jax.distributed.initialize(
            coordinator,
            hosts,
            host,
            cluster_detection_method="deactivate",
            coordinator_bind_address=coordinator,  # JAX would listen on every interface.
        )


def own_rows(count: int) -> range:
    """This host's consecutive share of `count` rows."""
    import jax

    share = -(-count // jax.process_count())
    return range(count)[jax.process_index() * share :][:share]


def gather_rows(own: Any, count: int) -> Any:
    """All `count` rows of a tree of arrays, on every host, from each host's `own_rows`."""
    import jax
    import numpy as np
    from jax.experimental import multihost_utils

    if jax.process_count() == 1:
        return own
    share = -(-count // jax.process_count())

    def gather(rows: np.ndarray) -> np.ndarray:
        padded = np.pad(rows, [(0, share - len(rows))] + [(0, 0)] * (rows.ndim - 1))
        return multihost_utils.process_allgather(padded, tiled=True)[:count]

    return jax.tree.map(gather, own)

"""Keeps a run out of a work directory that is another's."""

import contextlib
import fcntl
import os
from collections.abc import Iterator

from etils import epath

from streetgraph.atomic import is_remote
from streetgraph.errors import UserError
from streetgraph.weights import BEST_WEIGHTS


@contextlib.contextmanager
def claim(workdir: epath.Path, lock: bool) -> Iterator[None]:
    """With `lock`, holds a local `workdir` until the block ends or the process dies."""
    if (workdir / BEST_WEIGHTS).exists() and not (workdir / "checkpoints").exists():
        raise UserError(f"{workdir} already holds weights: choose a new --workdir")
    with contextlib.ExitStack() as stack:
        if lock and not is_remote(workdir):
            workdir.mkdir(parents=True, exist_ok=True)
            folder = os.open(workdir, os.O_RDONLY)
            stack.callback(os.close, folder)
            try:
                fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError as error:
                raise UserError(
                    f"another run is training in {workdir}: stop it, or choose a new --workdir"
                ) from error
            except OSError:
                pass  # Some network file systems have no locks.
        yield

"""Outputs that appear whole or not at all."""

import contextlib
import os
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path

from etils import epath

from streetgraph.errors import UserError


@contextlib.contextmanager
def atomic_output(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a scratch path to write to; it and any sidecars move into place on success."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=target.parent) as folder:
        scratch = Path(folder, target.name)
        yield scratch
        # The named file goes last, so that it never stands without its sidecars.
        for written in sorted(Path(folder).iterdir(), key=lambda file: file == scratch):
            written.replace(target.parent / written.name)


def write_atomically(path: epath.PathLike, content: bytes) -> None:
    """Writes a file in a data or work directory, which may be remote."""
    target = epath.Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.parent / f".partial-{uuid.uuid4().hex}"
    try:
        scratch.write_bytes(content)
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def check_output(output: str | os.PathLike[str], inputs: Iterable[str | os.PathLike[str]]) -> None:
    """Refuses, before any work is done, an output that is a folder or one of the inputs."""
    target = Path(output)
    if target.is_dir():
        raise UserError(f"{output} is a folder: name a file to write")
    if target.exists() and any(Path(one).exists() and target.samefile(one) for one in inputs):
        raise UserError(f"{output} is also an input: choose another output name")

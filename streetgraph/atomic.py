"""Outputs that appear whole or not at all."""

import contextlib
import errno
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from etils import epath

from streetgraph.errors import UserError

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT)
_LAST_BYTES = 1 << 16


def is_remote(path: epath.PathLike) -> bool:
    return "://" in os.fspath(path)


@contextlib.contextmanager
def naming_a_full_disk(path: epath.PathLike) -> Iterator[None]:
    """GDAL, Orbax and ArrayRecord each report a full disk in their own way; this makes it one."""
    try:
        yield
    except Exception as error:
        folder = next(filter(Path.is_dir, Path(path, "_").absolute().parents))
        is_full = not is_remote(path) and shutil.disk_usage(folder).free < _LAST_BYTES
        says_so = any(os.strerror(code) in str(error) for code in _NO_ROOM)
        if isinstance(error, UserError) or not (is_full or says_so):
            raise
        problem = "the disk is full: free some space, and run the same command again"
        raise OSError(errno.ENOSPC, problem, os.fspath(path)) from error


@contextlib.contextmanager
def atomic_output(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a scratch path to write to; it and any sidecars move into place on success."""
    _check_local(path)
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix=".partial-", dir=target.parent) as folder,
        naming_a_full_disk(target),
    ):
        scratch = Path(folder, target.name)
        yield scratch
        # The named file leaves first and comes last, so it never stands with another's sidecars.
        written = sorted(Path(folder).iterdir(), key=lambda file: file == scratch)
        for file in written:
            with file.open("rb+") as stream:
                os.fsync(stream.fileno())
        if len(written) > 1:
            target.unlink(missing_ok=True)
        for file in written:
            file.replace(target.parent / file.name)


def write_atomically(path: epath.PathLike, content: bytes) -> None:
    """Writes a file in a data or work directory. In a bucket, any object appears whole."""
    if is_remote(path):
        epath.Path(path).write_bytes(content)
        return
    with atomic_output(path) as scratch:
        scratch.write_bytes(content)


def check_output(output: str | os.PathLike[str], inputs: Iterable[str | os.PathLike[str]]) -> None:
    """Refuses, before any work is done, an output that cannot be written or is an input."""
    _check_local(output)
    target = Path(output)
    if target.is_dir():
        raise UserError(f"{output} is a folder: name a file to write")
    if target.exists() and any(Path(one).exists() and target.samefile(one) for one in inputs):
        raise UserError(f"{output} is also an input: choose another output name")
    folder = next(filter(Path.exists, target.absolute().parents))
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise UserError(f"{output} cannot be written: {folder} is not a folder that you may change")


def _check_local(path: str | os.PathLike[str]) -> None:
    if is_remote(path):
        raise UserError(f"{path} cannot be written: name a local file, and copy it there")

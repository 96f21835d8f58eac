"""Named arrays with a JSON header and a format version, as one `.npz` that holds no pickle."""

import contextlib
import io
import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from etils import epath

from streetgraph.atomic import write_atomically
from streetgraph.errors import UserError
from streetgraph.weights import check_format_version

_MALFORMED = (zipfile.BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError)


def save_archive(
    path: epath.PathLike, version: int, header: Mapping[str, Any], arrays: Mapping[str, Any]
) -> None:
    content = io.BytesIO()
    np.savez_compressed(content, header=json.dumps({"format_version": version, **header}), **arrays)
    write_atomically(path, content.getvalue())


@contextlib.contextmanager
def open_archive(
    path: epath.PathLike, version: int, kind: str, command: str
) -> Iterator[tuple[dict[str, Any], Mapping[str, np.ndarray]]]:
    """(header, arrays). Whatever the block cannot find in them means a file of another `kind`."""
    try:
        with np.load(io.BytesIO(epath.Path(path).read_bytes())) as arrays:
            header = json.loads(str(arrays["header"]))
            check_format_version(path, header["format_version"], version)
            yield header, arrays
    except UserError:
        raise
    except _MALFORMED as error:
        problem = f"{path} is damaged or holds no {kind}: write one with `{command}`"
        raise UserError(problem) from error

"""What every TFDS builder here shares: ArrayRecords, names that never go stale, and lookup."""

import contextlib
import hashlib
import io
import json
import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import tensorflow_datasets as tfds
from etils import epath
from tensorflow_datasets.core.utils import shard_utils

from streetgraph.atomic import write_atomically
from streetgraph.errors import UserError

FILE_FORMAT = "array_record"
_LAST_PREPARED = "last_prepared.txt"

# None of these datasets is in TFDS's public bucket, and asking it stalls an offline machine.
tfds.core.utils.gcs_utils._is_gcs_disabled = True


class SmallShards(shard_utils.ShardConfig):
    """At TFDS's default a whole city is one shard, and it reads this size only from the class."""

    min_shard_size = 4 << 20


class _WithSmallShards(tfds.download.DownloadConfig):
    def get_shard_config(self) -> SmallShards:
        return SmallShards()


def digest(files: Iterable[str | os.PathLike[str]], options: Mapping[str, Any]) -> str:
    """A short hash of file contents and options. TFDS reuses records by config name alone."""
    total = hashlib.sha256(json.dumps(options, sort_keys=True).encode())
    for file in files:
        with Path(file).open("rb") as stream:
            total.update(hashlib.file_digest(stream, "sha256").digest())
    return total.hexdigest()[:12]


def prepare(builder: tfds.core.DatasetBuilder, data_dir: epath.PathLike) -> str:
    """Writes the records unless they exist, marks them as last prepared and returns their name."""
    if not sys.stderr.isatty():
        tfds.disable_progress_bar()
    with contextlib.redirect_stdout(io.StringIO()):  # TFDS prints notices about downloading.
        builder.download_and_prepare(download_config=_WithSmallShards())
    name = f"{builder.name}/{builder.builder_config.name}"
    write_atomically(epath.Path(data_dir, builder.name, _LAST_PREPARED), name.encode())
    return name


def last_prepared(data_dir: epath.PathLike, builder_name: str) -> str | None:
    """The name of the dataset of this kind that was last prepared in `data_dir`."""
    marker = epath.Path(data_dir, builder_name, _LAST_PREPARED)
    return marker.read_text() if marker.exists() else None


def open_dataset(
    data_dir: epath.PathLike, builder_name: str, name: str | None = None
) -> tfds.core.DatasetBuilder:
    """The dataset called `name`, or the last prepared one. Its sources need not exist any more."""
    name = name or last_prepared(data_dir, builder_name)
    if name is None:
        raise UserError(f"{data_dir} holds no {builder_name} dataset: run `prepare` first")
    root = epath.Path(data_dir, builder_name)
    versions = tfds.core.utils.version.list_all_versions(str(root / name.split("/")[-1]))
    if not versions:
        known = sorted({info.parent.parent.name for info in root.glob("*/*/dataset_info.json")})
        raise UserError(f"{data_dir} has no dataset {name}: it has {', '.join(known) or 'none'}")
    return tfds.builder_from_directory(root / name.split("/")[-1] / str(versions[-1]))

"""What every TFDS builder here shares: ArrayRecords, Beam, names that never go stale, lookup."""

import contextlib
import hashlib
import io
import itertools
import json
import os
import shlex
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import tensorflow_datasets as tfds
from etils import epath
from tensorflow_datasets.core.utils import shard_utils
from tensorflow_datasets.proto import tf_example_pb2

from streetgraph.atomic import is_remote, naming_a_full_disk, write_atomically
from streetgraph.errors import UserError
from streetgraph.weights import check_format_version

Examples = Iterable[tuple[Any, dict[str, Any]]]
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


class _UploadingWriter(tfds.core.writer.ExampleWriter):
    """ArrayRecord reads from a bucket but cannot write to one, so each shard is made locally."""

    def write(self, path: epath.PathLike, examples: Iterable[Any]) -> Any:
        if not is_remote(path):
            return super().write(path, examples)
        with tempfile.TemporaryDirectory() as folder:
            shard = Path(folder, "shard")
            positions = super().write(shard, examples)
            epath.Path(path).write_bytes(shard.read_bytes())
        return positions


class Builder(tfds.core.GeneratorBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    """Writes in this process, or on Apache Beam if it is given pipeline options."""

    VERSION = tfds.core.Version("1.0.0")
    RELEASE_NOTES: ClassVar = {"1.0.0": "First format."}

    def __init__(self, *, file_format: str | None = None, **arguments: Any) -> None:
        super().__init__(file_format=file_format or FILE_FORMAT, **arguments)

    def _download_and_prepare(self, dl_manager: Any, download_config: Any) -> None:
        self._on_beam = download_config.beam_options is not None
        super()._download_and_prepare(dl_manager, download_config)

    def _example_writer(self) -> _UploadingWriter:
        return _UploadingWriter(self.info.file_format)

    def _generate_examples(
        self, examples_of: Callable[[Any], Examples], parts: Sequence[Any]
    ) -> Any:
        """One split from its independent `parts`. None if it is empty, which TFDS cannot write."""
        examples = itertools.chain.from_iterable(map(examples_of, parts))
        if (first := next(examples, None)) is None:
            return None
        if not self._on_beam:
            return itertools.chain([first], examples)
        import apache_beam as beam

        return beam.Create(parts) | beam.FlatMap(examples_of)


def digest(files: Iterable[str | os.PathLike[str]], options: Mapping[str, Any]) -> str:
    """A short hash of file contents and options. TFDS reuses records by config name alone."""
    total = hashlib.sha256(json.dumps(options, sort_keys=True).encode())
    for file in files:
        with Path(file).open("rb") as stream:
            total.update(hashlib.file_digest(stream, "sha256").digest())
    return total.hexdigest()[:12]


def prepare(builder: Builder, data_dir: epath.PathLike, beam: str | None = None) -> str:
    """Writes the records unless they exist, marks them as last prepared and returns their name.

    `beam` holds Apache Beam's pipeline options as on a command line.
    """
    config = _WithSmallShards(beam_options=_beam_options(beam) if beam else None)
    if not sys.stderr.isatty():
        tfds.disable_progress_bar()
    # TFDS prints notices about downloading.
    with naming_a_full_disk(data_dir), contextlib.redirect_stdout(io.StringIO()):
        builder.download_and_prepare(download_config=config)
    for killed_build in list(builder.data_path.parent.glob("incomplete.*")):
        killed_build.rmtree()
    name = f"{builder.name}/{builder.builder_config.name}"
    write_atomically(epath.Path(data_dir, builder.name, _LAST_PREPARED), name.encode())
    return name


def _beam_options(text: str) -> Any:
    from apache_beam.options import pipeline_options

    try:
        options = pipeline_options.PipelineOptions(shlex.split(text))
    except ValueError as error:
        raise UserError(f"--beam cannot be read ({error}): quote it as a shell would") from error
    # Without one, Beam downloads a program to run the pipeline.
    if not options.view_as(pipeline_options.StandardOptions).runner:
        raise UserError('--beam must name a runner, as in --beam="--runner=DataflowRunner ..."')
    return options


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
        known = sorted({info.parent.parent.name for info in root.glob("*/[0-9]*/features.json")})
        raise UserError(f"{data_dir} has no dataset {name}: it has {', '.join(known) or 'none'}")
    folder = root / name.split("/")[-1] / str(versions[-1])
    check_format_version(folder, versions[-1].major, Builder.VERSION.major)
    with naming_damage(folder):
        return tfds.builder_from_directory(folder)


def read_records(
    dataset: tfds.core.DatasetBuilder, split: str, rows: range | None = None
) -> Iterator[Any]:
    """Each record's fields, as protocol buffers. TFDS's own decoding is ten times slower."""
    rows = range(dataset.info.splits[split].num_examples) if rows is None else rows
    with naming_damage(dataset.data_dir):
        raw = tfds.decode.DeserializeMethod.RAW_BYTES
        records = dataset.as_data_source(split, deserialize_method=raw).__getitems__(rows)
    return (tf_example_pb2.Example.FromString(record).features.feature for record in records)


@contextlib.contextmanager
def naming_damage(folder: epath.PathLike) -> Iterator[None]:
    try:
        yield
    except (ImportError, MemoryError, PermissionError):
        raise
    except Exception as error:  # TFDS, protobuf and ArrayRecord each raise their own.
        raise UserError(
            f"{folder} is damaged or was only partly copied ({type(error).__name__}): copy it "
            "again, or delete it and run `prepare`"
        ) from error

"""A dataset's graphs in memory, and the small `.npz` that carries them to another machine."""

import dataclasses
import functools
import io
import json
import zipfile
import zlib
from collections.abc import Callable, Mapping

import numpy as np
from etils import epath

from ggt_jax.graphs import TileGraphs
from ggt_jax.tiles.spec import SPLITS, TileSpec
from ggt_jax.tiles.windows import central_tiles
from streetgraph.atomic import write_atomically
from streetgraph.errors import UserError
from streetgraph.weights import check_format_version

FORMAT_VERSION = 1


@dataclasses.dataclass(frozen=True)
class TileSet:
    """A named dataset.

    Attributes:
      readers: for each split that has tiles, a function that loads its graphs.
      centres: likewise for the tiles' (lon, lat), where they are known.
    """

    name: str
    spec: TileSpec
    readers: Mapping[str, Callable[[], TileGraphs]]
    centres: Mapping[str, Callable[[], np.ndarray]] = dataclasses.field(default_factory=dict)

    def split(self, split: str) -> TileGraphs:
        """The graphs that a model decodes: without their margins, if the tiles have any."""
        windows = self.windows(split)
        return central_tiles(windows, self.spec) if self.spec.margin else windows

    def windows(self, split: str) -> TileGraphs:
        """The graphs as they were cut."""
        if split not in self.readers:
            raise UserError(
                f"{self.name} has no {split} tiles, only {', '.join(self.readers)}: "
                "choose another split or prepare a larger area"
            )
        return self.readers[split]()


def save_npz(path: epath.PathLike, tiles: TileSet) -> None:
    """Writes every split's graphs and centres. Images are left out: the device draws them."""
    header = {
        "format_version": FORMAT_VERSION,
        "name": tiles.name,
        "spec": dataclasses.asdict(tiles.spec),
    }
    arrays = {
        f"{split}/{field}": array
        for split in tiles.readers
        for field, array in tiles.windows(split)._asdict().items()
    }
    arrays |= {f"{split}/centres": read() for split, read in tiles.centres.items()}
    content = io.BytesIO()
    np.savez_compressed(content, header=json.dumps(header), **arrays)
    write_atomically(path, content.getvalue())


def load_npz(path: epath.PathLike) -> TileSet:
    """Reads what `save_npz` wrote."""
    try:
        with np.load(io.BytesIO(epath.Path(path).read_bytes())) as arrays:
            header = json.loads(str(arrays["header"]))
            version = header["format_version"]
            splits = {
                split: TileGraphs(*(arrays[f"{split}/{field}"] for field in TileGraphs._fields))
                for split in SPLITS
                if f"{split}/nodes" in arrays
            }
            centres = {
                split: arrays[f"{split}/centres"].copy
                for split in splits
                if f"{split}/centres" in arrays
            }
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError) as error:
        raise UserError(
            f"{path} is damaged or is not a tile export: write one with `ggt prepare --export`"
        ) from error
    check_format_version(path, version, FORMAT_VERSION)
    readers = {split: functools.partial(splits.__getitem__, split) for split in splits}
    return TileSet(header["name"], TileSpec(**header["spec"]), readers, centres)

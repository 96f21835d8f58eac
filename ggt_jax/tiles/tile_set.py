"""A dataset's graphs in memory, and the small `.npz` that carries them to another machine."""

import dataclasses
import functools
from collections.abc import Callable, Mapping

import numpy as np
from etils import epath

from ggt_jax.graphs import TileGraphs
from ggt_jax.tiles.spec import TileSpec
from ggt_jax.tiles.windows import central_tiles
from streetgraph.archives import open_archive, save_archive
from streetgraph.errors import UserError
from streetgraph.splits import SPLITS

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
    header = {"name": tiles.name, "spec": dataclasses.asdict(tiles.spec)}
    arrays = {
        f"{split}/{field}": array
        for split in tiles.readers
        for field, array in tiles.windows(split)._asdict().items()
    }
    arrays |= {f"{split}/centres": read() for split, read in tiles.centres.items()}
    save_archive(path, FORMAT_VERSION, header, arrays)


def load_npz(path: epath.PathLike) -> TileSet:
    """Reads what `save_npz` wrote."""
    with open_archive(path, FORMAT_VERSION, "tiles", "ggt prepare --export") as (header, arrays):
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
        readers = {split: functools.partial(splits.__getitem__, split) for split in splits}
        return TileSet(header["name"], TileSpec(**header["spec"]), readers, centres)

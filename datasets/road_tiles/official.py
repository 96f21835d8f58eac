"""The paper's own Toulouse Road Network archive, with its splits and images."""

import dataclasses
import logging
import lzma
import pickle
import tarfile
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import numpy as np
import tensorflow_datasets as tfds
from etils import epath

from ggt_jax.graphs import TileGraphs, stack_graphs
from ggt_jax.tiles.spec import IMAGE_SIZE, PRESETS, TileSpec
from road_tiles import plain_pickles
from streetgraph import records
from streetgraph.errors import UserError

NAME = "official"
ARCHIVE = "toulouse_road_network.tar.xz"
URL = "https://drive.google.com/uc?export=download&id=1ZyFQMNGK6gd6MN9cNWAMl0McLL6GHthG"
MAX_PICKLE_BYTES = 4 << 30  # The training images take 1.3 GB.
_STEMS = {"train": "train", "validation": "valid", "test": "test"}
_FOLDER = "0.001"
_URL_SCHEMES = ("http://", "https://")
_MALFORMED = (AttributeError, LookupError, MemoryError, OverflowError, TypeError, ValueError)
_log = logging.getLogger(__name__)


@dataclasses.dataclass(eq=False, kw_only=True)
class OfficialConfig(tfds.core.BuilderConfig):
    """`source` is "official", or the path or address of a copy of the archive."""

    source: str
    spec: TileSpec = PRESETS["released"]


class Tiles(NamedTuple):
    """One split. Images have roads 255 on 0, and centres are (lon, lat)."""

    ids: list[str]
    graphs: TileGraphs
    images: np.ndarray
    centres: np.ndarray


def is_archive(source: str) -> bool:
    return source == NAME or source.startswith(_URL_SCHEMES) or source.lower().endswith(".tar.xz")


def make_config(source: str) -> OfficialConfig:
    """A file is named by its content, and a download by its address."""
    if source == NAME:
        return OfficialConfig(name=NAME, source=source)
    files, address = ([], source) if source.startswith(_URL_SCHEMES) else ([source], None)
    return OfficialConfig(name=f"{NAME}_{records.digest(files, {'url': address})}", source=source)


def find_archive(source: str, data_dir: epath.Path, downloads: Any) -> epath.Path:
    """The archive as a file. TFDS's manual folder comes before the authors' address."""
    manual = data_dir / "downloads" / "manual" / ARCHIVE
    if source == NAME and manual.exists():
        return manual
    address = URL if source == NAME else source
    if not address.startswith(_URL_SCHEMES):
        return epath.Path(source)
    try:
        return downloads.download(address)
    except (OSError, ValueError, tfds.download.DownloadError) as error:
        raise UserError(
            f"cannot download {address} ({type(error).__name__}): save the archive as {manual}, "
            f"then run `ggt prepare {NAME}`"
        ) from error


def read_archive(archive: epath.Path, spec: TileSpec) -> dict[str, Tiles]:
    """Every split. Nothing is unpacked to disk."""
    wanted = [f"{stem}{part}.pickle" for stem in _STEMS.values() for part in ("", "_images")]
    pickles = _read_pickles(archive, wanted)
    if missing := [name for name in wanted if name not in pickles]:
        raise UserError(f"{archive} has no {_FOLDER}/{missing[0]}: give the paper's {ARCHIVE}")
    splits = {}
    for split, stem in _STEMS.items():
        try:
            splits[split] = _tiles(
                pickles[f"{stem}.pickle"], pickles[f"{stem}_images.pickle"], spec
            )
        except (*_MALFORMED, UserError) as error:
            raise UserError(
                f"the {stem} tiles of {archive} are not laid out as in {ARCHIVE}: {error!r}"
            ) from error
    return splits


def _read_pickles(archive: epath.Path, wanted: list[str]) -> dict[str, Any]:
    pickles = {}
    try:
        with archive.open("rb") as file, tarfile.open(fileobj=file, mode="r:xz") as members:
            for member in members:
                path = PurePosixPath(member.name)
                if member.size > MAX_PICKLE_BYTES:
                    raise UserError(
                        f"{archive} holds a file of over 4 GB: give the paper's archive"
                    )
                if member.isfile() and path.parent.name == _FOLDER and path.name in wanted:
                    content: Any = members.extractfile(member)
                    pickles[path.name] = plain_pickles.load(content)
    except (tarfile.TarError, lzma.LZMAError, EOFError, pickle.PickleError, *_MALFORMED) as error:
        raise UserError(
            f"{archive} is damaged or is not the paper's archive ({error}): replace it"
        ) from error
    return pickles


def _tiles(entries: Mapping[Any, Any], images: Mapping[str, Any], spec: TileSpec) -> Tiles:
    kept = {
        f"{int(number):07d}": entry
        for number, entry in entries.items()
        if len(np.asarray(entry["nodes"])) <= spec.max_nodes
    }
    if skipped := len(entries) - len(kept):
        _log.warning("skipped %d tiles of more than %d nodes", skipped, spec.max_nodes)
    graphs = stack_graphs(map(_nodes_and_edges, kept.values()), spec.max_nodes)
    drawn = np.stack([_road_on_black(images[name]) for name in kept])
    centres = np.stack([np.asarray(one["coordinates"], float).reshape(2) for one in kept.values()])
    return Tiles(list(kept), graphs, drawn, centres)


def _nodes_and_edges(entry: Mapping[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    edges = np.asarray(entry["edges"], object).reshape(-1, 3)  # The third value names the road.
    return np.asarray(entry["nodes"], float), edges[:, :2].astype(int)


def _road_on_black(image: Any) -> np.ndarray:
    """The archive draws roads -1 on +1."""
    road = (1 - np.asarray(image).reshape(IMAGE_SIZE, IMAGE_SIZE).clip(-1, 1)) / 2
    return (255 * road).round().astype(np.uint8)

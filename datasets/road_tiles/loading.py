"""Opens prepared records as in-memory graphs."""

import functools

import numpy as np
import tensorflow_datasets as tfds
from etils import epath

from ggt_jax.graphs import TileGraphs, stack_graphs
from ggt_jax.tiles.spec import TileSpec
from ggt_jax.tiles.tile_set import TileSet
from road_tiles.builder import RoadTiles
from streetgraph import hosts, records
from streetgraph.splits import SPLITS


def open_tiles(data_dir: epath.PathLike, name: str | None = None) -> TileSet:
    """The dataset called `name`, or the one last prepared in `data_dir`."""
    dataset = records.open_dataset(data_dir, RoadTiles.name, name)
    spec = TileSpec(**dataset.info.metadata["spec"])
    splits = [split for split in SPLITS if split in dataset.info.splits]
    return TileSet(
        f"{dataset.name}/{dataset.builder_config.name}",
        spec,
        {one: functools.partial(_read_graphs, dataset, one, spec.max_nodes) for one in splits},
        {one: functools.partial(_read_centres, dataset, one) for one in splits},
    )


def _read_graphs(dataset: tfds.core.DatasetBuilder, split: str, capacity: int) -> TileGraphs:
    """Each host reads only its own run of the shards, and they exchange the graphs."""
    count = dataset.info.splits[split].num_examples
    fields = records.read_records(dataset, split, hosts.own_rows(count))
    own = stack_graphs(
        ((one["nodes"].float_list.value[:], one["edges"].int64_list.value[:]) for one in fields),
        capacity,
    )
    return hosts.gather_rows(own, count)


def _read_centres(dataset: tfds.core.DatasetBuilder, split: str) -> np.ndarray:
    fields = records.read_records(dataset, split)
    content = b"".join(one["centre"].bytes_list.value[0] for one in fields)
    return np.frombuffer(content, np.float64).reshape(-1, 2)

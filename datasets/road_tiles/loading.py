"""Opens prepared records as in-memory graphs."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow_datasets as tfds
from etils import epath
from tensorflow_datasets.proto import tf_example_pb2

from ggt_jax.graphs import TileGraphs, stack_graphs
from ggt_jax.tiles.spec import SPLITS, TileSpec
from ggt_jax.tiles.tile_set import TileSet
from road_tiles.builder import RoadTiles
from streetgraph import hosts, records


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
    fields = _read_fields(dataset, split, hosts.own_rows(count))
    own = stack_graphs(
        ((one["nodes"].float_list.value[:], one["edges"].int64_list.value[:]) for one in fields),
        capacity,
    )
    return hosts.gather_rows(own, count)


def _read_centres(dataset: tfds.core.DatasetBuilder, split: str) -> np.ndarray:
    fields = _read_fields(dataset, split, range(dataset.info.splits[split].num_examples))
    content = b"".join(one["centre"].bytes_list.value[0] for one in fields)
    return np.frombuffer(content, np.float64).reshape(-1, 2)


def _read_fields(dataset: tfds.core.DatasetBuilder, split: str, rows: range) -> Iterator[Any]:
    # TFDS's own decoding is ten times slower than reading a field from the message.
    source = dataset.as_data_source(
        split, deserialize_method=tfds.decode.DeserializeMethod.RAW_BYTES
    )
    messages = map(tf_example_pb2.Example.FromString, source.__getitems__(rows))
    return (message.features.feature for message in messages)

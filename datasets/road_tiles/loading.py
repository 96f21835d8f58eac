"""Opens prepared records as in-memory graphs."""

import functools

import tensorflow_datasets as tfds
from etils import epath
from tensorflow_datasets.proto import tf_example_pb2

from ggt_jax.graphs import TileGraphs, stack_graphs
from ggt_jax.tiles.spec import SPLITS, TileSpec
from ggt_jax.tiles.tile_set import TileSet
from road_tiles.builder import RoadTiles
from streetgraph import records


def open_tiles(data_dir: epath.PathLike, name: str | None = None) -> TileSet:
    """The dataset called `name`, or the one last prepared in `data_dir`."""
    dataset = records.open_dataset(data_dir, RoadTiles.name, name)
    spec = TileSpec(**dataset.info.metadata["spec"])
    readers = {
        split: functools.partial(_read_graphs, dataset, split, spec.max_nodes)
        for split in SPLITS
        if split in dataset.info.splits
    }
    return TileSet(f"{dataset.name}/{dataset.builder_config.name}", spec, readers)


def _read_graphs(dataset: tfds.core.DatasetBuilder, split: str, capacity: int) -> TileGraphs:
    # TFDS's own decoding is ten times slower than reading these two fields from the message.
    source = dataset.as_data_source(
        split, deserialize_method=tfds.decode.DeserializeMethod.RAW_BYTES
    )
    messages = map(tf_example_pb2.Example.FromString, source.__getitems__(range(len(source))))
    fields = (message.features.feature for message in messages)
    return stack_graphs(
        ((one["nodes"].float_list.value[:], one["edges"].int64_list.value[:]) for one in fields),
        capacity,
    )

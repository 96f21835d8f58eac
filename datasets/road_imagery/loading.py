"""Opens prepared records as sheets in memory."""

import numpy as np
import tensorflow_datasets as tfds
from etils import epath
from tensorflow_datasets.proto import tf_example_pb2

from ggt_jax.imagery.sheets import Sheet, SheetSet
from road_imagery.builder import RoadImagery
from streetgraph import records


def open_imagery(data_dir: epath.PathLike, name: str | None = None) -> SheetSet:
    """The dataset called `name`, or the one last prepared in `data_dir`."""
    dataset = records.open_dataset(data_dir, RoadImagery.name, name)
    raw = tfds.decode.DeserializeMethod.RAW_BYTES
    splits = {
        split: [_sheet(record) for record in dataset.as_data_source(split, deserialize_method=raw)]
        for split in dataset.info.splits
    }
    name = f"{dataset.name}/{dataset.builder_config.name}"
    return SheetSet(name, "imagery", dataset.info.metadata["metres_per_pixel"], splits)


def _sheet(record: bytes) -> Sheet:
    fields = tf_example_pb2.Example.FromString(record).features.feature
    scene, image, labels = (fields[name].bytes_list.value[0] for name in Sheet._fields[:3])
    segments = np.array(fields["segments"].float_list.value, np.float32).reshape(-1, 2, 2)
    return Sheet(scene.decode(), image, labels, segments)

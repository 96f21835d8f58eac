"""Opens prepared records as sheets in memory."""

from typing import Any

import numpy as np
from etils import epath

from ggt_jax.imagery.sheets import Sheet, SheetSet
from road_imagery.builder import RoadImagery
from streetgraph import records


def open_imagery(data_dir: epath.PathLike, name: str | None = None) -> SheetSet:
    """The dataset called `name`, or the one last prepared in `data_dir`."""
    dataset = records.open_dataset(data_dir, RoadImagery.name, name)
    splits = {
        split: [_sheet(fields) for fields in records.read_records(dataset, split)]
        for split in dataset.info.splits
    }
    name = f"{dataset.name}/{dataset.builder_config.name}"
    return SheetSet(name, "imagery", dataset.info.metadata["metres_per_pixel"], splits)


def _sheet(fields: Any) -> Sheet:
    scene, image, labels = (fields[name].bytes_list.value[0] for name in Sheet._fields[:3])
    segments = np.array(fields["segments"].float_list.value, np.float32).reshape(-1, 2, 2)
    return Sheet(scene.decode(), image, labels, segments)

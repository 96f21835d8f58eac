"""Writes sheets of labelled imagery as sharded ArrayRecords."""

import dataclasses
import functools
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from ggt_jax.imagery.labelling import LabelOptions, Scene, cut_scene, find_scenes
from ggt_jax.imagery.scene_splits import split_scenes
from ggt_jax.imagery.segmenter import METRES_PER_PIXEL
from ggt_jax.roads.reading import source_files
from streetgraph import records
from streetgraph.errors import UserError

Example = tuple[str, dict[str, Any]]
_USUAL_LABELS = LabelOptions()
_PLACING = (".tfw", ".pgw", ".jgw", ".j2w", ".wld", ".prj")


@dataclasses.dataclass(eq=False, kw_only=True)
class RoadImageryConfig(tfds.core.BuilderConfig):
    """Each split's scenes. Build one with `make_config`, which names it."""

    scenes: Mapping[str, Sequence[Scene]]
    resolution: float | None
    labels: LabelOptions


def make_config(
    folders: Sequence[str | os.PathLike[str]],
    resolution: float | None = None,
    validation: Sequence[str] = (),
    test: Sequence[str] = (),
    labels: LabelOptions = _USUAL_LABELS,
) -> RoadImageryConfig:
    """A config whose name changes with the content of any file and with any option."""
    scenes = find_scenes(folders)
    splits = split_scenes([scene.name for scene in scenes], validation, test)
    files = [file for scene in scenes for path in scene[1:] if path for file in _parts(path)]
    options = {"splits": splits, "resolution": resolution, "labels": repr(labels)}
    digest = records.digest(files, options)
    return RoadImageryConfig(
        name=f"scenes_{digest}",
        scenes={
            split: [scene for scene in scenes if splits[scene.name] == split]
            for split in sorted(set(splits.values()))
        },
        resolution=resolution,
        labels=labels,
    )


def _parts(path: Path) -> list[Path]:
    """With an image's world file and .prj, which place it."""
    beside = (path.with_suffix(suffix) for suffix in _PLACING)
    return list(dict.fromkeys([*source_files(path), *filter(Path.exists, beside)]))


class RoadImagery(records.Builder):
    """Aerial imagery at 1 m/px in sheets, each with its road labels and centrelines."""

    def __init__(self, **arguments: Any) -> None:
        if arguments.get("config") is None:
            raise UserError(
                "road_imagery needs config=road_imagery.make_config(folders), or the full name "
                "that `ggt prepare --imagery` printed"
            )
        super().__init__(**arguments)

    def _info(self) -> tfds.core.DatasetInfo:
        features = tfds.features
        return tfds.core.DatasetInfo(
            builder=self,
            description=self.__doc__,
            features=features.FeaturesDict(
                {
                    "scene": features.Text(),
                    "image": features.Image(shape=(None, None, 3), encoding_format="jpeg"),
                    "labels": features.Image(shape=(None, None, 1), encoding_format="png"),
                    "segments": features.Tensor(shape=(None, 2, 2), dtype=np.float32),
                }
            ),
            metadata=tfds.core.MetadataDict(metres_per_pixel=METRES_PER_PIXEL),
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
        config = self.builder_config
        examples_of = functools.partial(
            _examples, resolution=config.resolution, labels=config.labels
        )
        return {
            split: self._generate_examples(examples_of, scenes)
            for split, scenes in config.scenes.items()
        }


def _examples(scene: Scene, resolution: float | None, labels: LabelOptions) -> Iterator[Example]:
    number = 0
    for number, sheet in enumerate(cut_scene(scene, resolution, labels), 1):
        yield f"{scene.name}/{number}", sheet._asdict()
    if not number:
        raise UserError(f"{scene.image} shows under 64 × 64 m of ground: take it out")

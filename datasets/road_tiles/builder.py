"""Writes road tiles as sharded ArrayRecords."""

import dataclasses
import functools
import io
import os
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import jax
import numpy as np
import PIL.Image
import tensorflow_datasets as tfds

from ggt_jax.graphs import TileGraphs
from ggt_jax.roads.classes import DRIVABLE
from ggt_jax.roads.reading import source_files
from ggt_jax.tiles.cutting import Chunk, cut_chunk, make_chunks
from ggt_jax.tiles.ordering import canonical_order
from ggt_jax.tiles.regions import load_regions
from ggt_jax.tiles.rendering import render
from ggt_jax.tiles.spec import IMAGE_SIZE, PRESETS, TileSpec
from road_tiles import official
from streetgraph import records
from streetgraph.batching import map_in_batches
from streetgraph.errors import UserError
from streetgraph.splits import SPLITS

Example = tuple[str, dict[str, Any]]
_TILES_PER_BATCH = 64


@dataclasses.dataclass(eq=False, kw_only=True)
class RoadTilesConfig(tfds.core.BuilderConfig):
    """What to cut and how. Build one with `make_config`, which names it."""

    sources: tuple[str, ...]
    spec: TileSpec
    road_classes: tuple[str, ...]
    layer: str | None


def make_config(
    sources: Sequence[str | os.PathLike[str]],
    tiles: str = "paper",
    road_classes: Collection[str] = DRIVABLE,
    layer: str | None = None,
    translations: int | None = None,
) -> RoadTilesConfig | official.OfficialConfig:
    """A config whose name changes with the content of any source and with any option."""
    if any(official.is_archive(os.fspath(source)) for source in sources):
        cutting = tiles, set(road_classes), layer, translations
        if len(sources) > 1 or cutting != ("paper", set(DRIVABLE), None, None):
            raise UserError("the paper's archive is already cut: give it alone, with no options")
        return official.make_config(os.fspath(sources[0]))
    spec = PRESETS[tiles]
    spec = dataclasses.replace(spec, translations=translations or spec.translations)
    classes = tuple(sorted(road_classes))
    files = [file for source in sources for file in source_files(source)]
    digest = records.digest(files, {**dataclasses.asdict(spec), "classes": classes, "layer": layer})
    return RoadTilesConfig(
        name=f"{tiles}_{digest}",
        sources=tuple(os.fspath(source) for source in sources),
        spec=spec,
        road_classes=classes,
        layer=layer,
    )


class RoadTiles(records.Builder):
    """Road networks cut into tiles, each with its image, whole graph and position."""

    def __init__(
        self, *, sources: str | None = None, tiles: str = "paper", **arguments: Any
    ) -> None:
        """`sources` and `tiles` stand in for a config, as `tfds build` can pass only text."""
        if sources:
            arguments["config"] = make_config(sources.split("+"), tiles)
        if arguments.get("config") is None:
            raise UserError(
                "road_tiles needs config=road_tiles.make_config(files), or the full name that "
                "`ggt prepare` printed"
            )
        super().__init__(**arguments)

    def _info(self) -> tfds.core.DatasetInfo:
        features = tfds.features
        raw = features.Encoding.BYTES
        return tfds.core.DatasetInfo(
            builder=self,
            description=self.__doc__,
            features=features.FeaturesDict(
                {
                    "image": features.Image(shape=(IMAGE_SIZE, IMAGE_SIZE, 1)),
                    "nodes": features.Tensor(shape=(None, 2), dtype=np.float32),
                    "edges": features.Tensor(shape=(None, 2), dtype=np.int32),
                    # TFDS stores float64 as float32 unless it is kept as bytes.
                    "centre": features.Tensor(shape=(2,), dtype=np.float64, encoding=raw),
                }
            ),
            metadata=tfds.core.MetadataDict(spec=dataclasses.asdict(self.builder_config.spec)),
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
        config = self.builder_config
        if isinstance(config, official.OfficialConfig):
            archive = official.find_archive(config.source, self.data_dir_root, dl_manager)
            return {
                split: self._generate_examples(_official_examples, [tiles])
                for split, tiles in official.read_archive(archive, config.spec).items()
            }
        regions = load_regions(config.sources, config.spec, config.road_classes, config.layer)
        chunks = [chunk for region in regions for chunk in make_chunks(region, config.spec)]
        splits = {}
        for split in SPLITS:
            examples_of = functools.partial(chunk_examples, split=split)
            if (examples := self._generate_examples(examples_of, chunks)) is not None:
                splits[split] = examples
        if not splits:
            raise UserError(
                f"no tile of {', '.join(config.sources)} has {config.spec.min_nodes} to "
                f"{config.spec.max_nodes} nodes: give a larger area, or try --tiles=metric"
            )
        return splits


def chunk_examples(chunk: Chunk, split: str) -> Iterator[Example]:
    """The keyed records of one chunk and split."""
    graphs, centres = cut_chunk(chunk, split)
    for rows, sized in graphs.by_size():
        ordered, images = map_in_batches(_order_and_draw, _TILES_PER_BATCH, sized)
        for *graph, image, centre in zip(*ordered, images, centres[rows], strict=True):
            yield f"{centre[0]:.7f},{centre[1]:.7f}", _record(TileGraphs(*graph), image, centre)


def _official_examples(tiles: official.Tiles) -> Iterator[Example]:
    ordered = map_in_batches(jax.jit(jax.vmap(canonical_order)), _TILES_PER_BATCH, tiles.graphs)
    for row, name in enumerate(tiles.ids):
        yield name, _record(ordered.take(row), tiles.images[row], tiles.centres[row])


def _record(graph: TileGraphs, image: np.ndarray, centre: np.ndarray) -> dict[str, Any]:
    png = io.BytesIO()
    PIL.Image.fromarray(image).save(png, "PNG", compress_level=1)
    return {
        "image": png.getvalue(),
        "nodes": graph.nodes[: graph.node_count],
        "edges": np.argwhere(np.tril(graph.adjacency))[:, ::-1].astype(np.int32),
        "centre": centre,
    }


@jax.jit
@jax.vmap
def _order_and_draw(graph: TileGraphs) -> tuple[TileGraphs, jax.Array]:
    return canonical_order(graph), (render(graph) * 255).round().astype(np.uint8)

"""What `ggt benchmark` times. Each case imports only what it uses, as the commands do."""

import dataclasses
import functools
import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ggt_jax.graphs import TileGraphs
    from ggt_jax.models.base import TileModel
    from streetgraph.benchmarking.suite import Case
    from streetgraph.benchmarking.work import Work

_TOWN_BLOCKS = 12
_BLOCK_METRES = 110
_MASK_PIXELS = 1500
_UTM = "EPSG:32631"
_ORIGIN = (374_000, 4_829_000)


@dataclasses.dataclass(frozen=True)
class RoadCases:
    """Size 1 is a batch of `batch_size`, a town of 1.7 km² or a mask of 1,500² pixels.

    Attributes:
      graphs: tiles for the models and StreetMover; by default, random ones.
      settings: changes to each model's config, where it has them.
    """

    batch_size: int
    graphs: "TileGraphs | None"
    settings: Mapping[str, Any]

    def table(self) -> dict[str, "Case"]:
        from ggt_jax.metrics.streetmover import METHODS
        from ggt_jax.models.catalogue import MODELS

        bind = functools.partial
        return {
            "prepare": self.prepare,
            "input": self.input,
            **{f"train_{name}": bind(self.train, name) for name in MODELS},
            **{f"decode_{name}": bind(self.decode, name) for name in MODELS},
            **{f"streetmover_{method}": bind(self.streetmover, method) for method in METHODS},
            **{name: bind(self.network_score, name) for name in ("apls", "topo")},
            "extract": self.extract,
        }

    def prepare(self, size: int, folder: Path) -> "Work":
        from streetgraph.benchmarking.work import Work

        town, runs = _write_town(size, folder), itertools.count()
        area = size * (_TOWN_BLOCKS * _BLOCK_METRES / 1000) ** 2
        return Work(lambda: _prepare(town, folder / str(next(runs))), area, "km²")

    def input(self, size: int, folder: Path) -> "Work":
        """From records on disk to one epoch of shuffled batches."""
        from ggt_jax.training.task import graph_batches
        from road_tiles import open_tiles
        from streetgraph.benchmarking.work import Work

        _prepare(_write_town(size, folder), folder)
        model, tiles = self._model("ggt"), len(open_tiles(folder).split("train").nodes)

        def call() -> Any:
            batches = graph_batches(model, open_tiles(folder).split("train"), self.batch_size, 0)
            return [batches(step) for step in range(tiles // self.batch_size)]

        return Work(call, tiles, "tiles")

    def train(self, name: str, size: int, _: Path) -> "Work":
        from ggt_jax.benchmark import training_work

        return training_work(self._model(name), self._graphs(), size * self.batch_size)

    def decode(self, name: str, size: int, _: Path) -> "Work":
        from ggt_jax.benchmark import cycled, decoding_work

        return decoding_work(self._model(name), cycled(self._graphs(), size * self.batch_size))

    def streetmover(self, method: str, size: int, _: Path) -> "Work":
        from ggt_jax.benchmark import cycled
        from ggt_jax.metrics.streetmover import streetmover
        from streetgraph.benchmarking.work import Work

        count = size * self.batch_size
        graphs = cycled(self._graphs(), count + 1)
        pairs = graphs.take(slice(1, None)), graphs.take(slice(-1))
        return Work(functools.partial(streetmover, *pairs, method), count, "pairs")

    def network_score(self, name: str, size: int, _: Path) -> "Work":
        import shapely

        from ggt_jax.metrics.apls import apls
        from ggt_jax.metrics.routing import junction_to_junction
        from ggt_jax.metrics.topo import topo
        from streetgraph.benchmarking.work import Work

        roads = _town(_TOWN_BLOCKS * size**0.5)
        truth = junction_to_junction(roads)
        proposal = junction_to_junction(shapely.transform(roads[1:], lambda points: points + 2))
        call = functools.partial({"apls": apls, "topo": topo}[name], truth, proposal)
        return Work(call, float(shapely.length(roads).sum() / 1000), "km")

    def extract(self, size: int, folder: Path) -> "Work":
        import rasterio
        import rasterio.features
        import shapely

        import ggt_jax
        from streetgraph.benchmarking.work import Work

        side, path = round(_MASK_PIXELS * size**0.5), folder / "mask.tif"
        place = rasterio.Affine(1, 0, _ORIGIN[0], 0, -1, _ORIGIN[1] + side)
        roads = shapely.buffer(_town(side / _BLOCK_METRES), 3.5)
        mask = rasterio.features.rasterize(roads, (side, side), transform=place, dtype="uint8")
        with rasterio.open(path, "w", "GTiff", side, side, 1, _UTM, place, "uint8") as raster:
            raster.write(mask, 1)
        return Work(functools.partial(ggt_jax.extract, path), side**2 / 1e6, "km²")

    def scaling(self, ways: Sequence[str], seconds: float) -> list[dict[str, Any]]:
        from ggt_jax.benchmark import cycled, paper_task
        from streetgraph.benchmarking.scaling import scaling_table

        graphs = self._graphs()
        task = paper_task(self._model("ggt"), graphs)
        # Packing depends on the number of devices, so these batches go without it.
        return scaling_table(
            task, lambda size: (cycled(graphs, size), None), self.batch_size, ways, seconds
        )

    def _graphs(self) -> "TileGraphs":
        from ggt_jax.benchmark import random_graphs

        return random_graphs(4096) if self.graphs is None else self.graphs

    def _model(self, name: str) -> "TileModel":
        from ggt_jax.models.catalogue import MODELS, build_model

        own = {key: x for key, x in self.settings.items() if hasattr(MODELS[name][1], key)}
        return build_model(name, {"max_nodes": self.graphs.capacity if self.graphs else 9, **own})


def _town(blocks: float) -> Any:
    """Crooked streets, `blocks` along each side."""
    import numpy as np
    import shapely

    grid = np.moveaxis(np.indices((round(blocks) + 1,) * 2), 0, -1) * _BLOCK_METRES
    corners = grid + np.random.default_rng(0).normal(0, 12, grid.shape) + _ORIGIN
    return shapely.linestrings(np.concatenate([corners, corners.swapaxes(0, 1)]))


def _write_town(size: int, folder: Path) -> Path:
    import geopandas as gpd

    gpd.GeoSeries(_town(_TOWN_BLOCKS * size**0.5), crs=_UTM).to_file(folder / "town.gpkg")
    return folder / "town.gpkg"


def _prepare(town: Path, data_dir: Path) -> str:
    import road_tiles
    from streetgraph import records

    builder = road_tiles.RoadTiles(data_dir=data_dir, config=road_tiles.make_config([town]))
    return records.prepare(builder, data_dir)

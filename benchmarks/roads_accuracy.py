"""APLS and TOPO of whole-map extraction beside the skeleton baselines, as a Markdown table.

usage: python benchmarks/roads_accuracy.py --roads=../shared/data/roads [--split=validation]

Validation is Porto Alegre and scenes 01 to 04; test is Liège and scenes 05 to 12.
"""

from collections.abc import Iterator
from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio.features
import shapely
from absl import app, flags

import ggt_jax
from ggt_jax.extraction.masks import Mask, MaskOptions
from ggt_jax.extraction.pipeline import extract_masks
from ggt_jax.extraction.rasters import open_raster
from ggt_jax.extraction.settings import METHODS
from ggt_jax.extraction.tracers import SkeletonTracer
from ggt_jax.roads.reading import read_roads

_ROADS = flags.DEFINE_string("roads", None, "The folder of road data.", required=True)
_SPLIT = flags.DEFINE_enum("split", "test", ["validation", "test"], "Which maps to score.")
_CHECKPOINT = flags.DEFINE_multi_string("checkpoint", [], "In place of the shipped model.")
_CITIES = {"validation": "porto_alegre.osm.pbf", "test": "liege.gpkg"}
_SCENES = {"validation": range(1, 5), "test": range(5, 13)}
_SIDE, _WINDOWS, _ROAD_WIDTH = 1024, 8, 7
Case = tuple[np.ndarray | Path, gpd.GeoSeries | ggt_jax.RoadNetwork]


def clean_masks(roads: Path, split: str) -> Iterator[Case]:
    """Squares of a city, centred on roads picked at random, drawn at 1 m/px."""
    lines = read_roads(roads / "cities" / _CITIES[split])
    lines = lines.to_crs(lines.estimate_utm_crs())
    square = shapely.box(0, 0, _SIDE, _SIDE)
    for centre in lines.sample(_WINDOWS, random_state=0).centroid:
        moved = lines.translate(_SIDE / 2 - centre.x, _SIDE / 2 - centre.y)
        near = shapely.union_all(moved[moved.dwithin(square, _ROAD_WIDTH)])
        strokes = shapely.buffer(shapely.get_parts(near), _ROAD_WIDTH / 2)
        mask = rasterio.features.rasterize(strokes, (_SIDE, _SIDE), dtype="uint8")
        yield mask, gpd.GeoSeries([near & square])


def unet_maps(roads: Path, split: str) -> Iterator[Case]:
    """Real segmenter output. The truth is the label's skeleton, without spurs under 6 px."""
    folder = roads / "imagery" / "massachusetts"
    for scene in _SCENES[split]:
        with open_raster(folder / "masks" / f"scene_{scene:02}.png") as label:
            truth = extract_masks([Mask(label, MaskOptions())], SkeletonTracer(spur_length=6), None)
        yield folder / "predictions" / f"scene_{scene:02}.jpg", truth


def main(_: list[str]) -> None:
    print("| Input | Method | APLS | TOPO F1 |\n| --- | --- | --- | --- |")
    for name, load in (("Clean masks", clean_masks), ("U-Net maps", unet_maps)):
        cases = list(load(Path(_ROADS.value), _SPLIT.value))
        for method in METHODS:
            scores = [
                ggt_jax.score(
                    truth,
                    ggt_jax.extract(mask, method=method, checkpoint=_CHECKPOINT.value),
                    planar=True,
                )
                for mask, truth in cases
            ]
            apls, topo = (np.mean([one[key] for one in scores]) for key in ("apls", "topo_f1"))
            print(f"| {name} | {method} | {apls:.3f} | {topo:.3f} |", flush=True)


if __name__ == "__main__":
    app.run(main)

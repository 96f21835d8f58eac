"""APLS and TOPO of whole-map extraction beside the skeleton baselines, as a Markdown table.

usage: python benchmarks/roads_accuracy.py --roads=../shared/data/roads [--split=validation]
       [--inputs=clean,unet,binary,imagery,shifted,resampled] [--methods=model]

Validation is Porto Alegre and scenes 01 to 04; test is Liège and scenes 05 to 12.
"""

import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import PIL.Image
import rasterio.features
import shapely
from absl import app, flags, logging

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
_INPUTS = flags.DEFINE_list("inputs", "clean,unet,binary,imagery", "Which rows to give.")
_METHODS = flags.DEFINE_list("methods", list(METHODS), "Which methods to score.")
_CITIES = {"validation": "porto_alegre.osm.pbf", "test": "liege.gpkg"}
_SCENES = {"validation": range(1, 5), "test": range(5, 13)}
_SIDE, _WINDOWS, _ROAD_WIDTH = 1024, 8, 7


class Case(NamedTuple):
    """An input, its true roads in metres, and what `extract` must be told about it."""

    source: np.ndarray | Path
    truth: gpd.GeoSeries
    options: dict[str, Any]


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
        yield Case(mask, gpd.GeoSeries([near & square]), {})


def scenes(roads: Path, split: str, part: str = "predictions") -> Iterator[Case]:
    """U-Net maps or photos. The truth is the label's skeleton, without spurs under 6 px."""
    folder = roads / "imagery" / "massachusetts"
    for scene in _SCENES[split]:
        with open_raster(folder / "masks" / f"scene_{scene:02}.png") as label:
            truth = extract_masks([Mask(label, MaskOptions())], SkeletonTracer(spur_length=6), None)
        options = {"imagery": part == "images"}
        yield Case(folder / part / f"scene_{scene:02}.jpg", gpd.GeoSeries(truth.lines), options)


def _pixels(case: Case) -> np.ndarray:
    if isinstance(case.source, Path):
        return np.asarray(PIL.Image.open(case.source).convert("L"), np.float32) / 255
    return case.source.astype(np.float32)


def thresholded(case: Case) -> Case:
    return case._replace(source=_pixels(case) >= 0.5)


def shifted(pixels: int, case: Case) -> Case:
    """The same map, further from the corner that tiles start at."""
    moved = np.pad(_pixels(case), ((pixels, 0), (pixels, 0)), constant_values=0)
    return Case(moved, case.truth.translate(pixels, pixels), {})


def resampled(metres: float, case: Case) -> Case:
    picture = PIL.Image.fromarray(_pixels(case))
    side = int(picture.width / metres)
    box = (0, 0, side * metres, side * metres)
    image = picture.resize((side, side), PIL.Image.Resampling.HAMMING, box)
    return Case(np.asarray(image), case.truth, {"resolution": metres})


def rows(roads: Path, split: str, inputs: str) -> Iterator[tuple[str, list[Case]]]:
    bases = {"Clean masks": clean_masks(roads, split), "U-Net maps": scenes(roads, split)}
    changes: dict[str, Callable[[Case], Case]] = {}
    if inputs == "shifted":
        changes = {f"shifted {n} px": functools.partial(shifted, n) for n in (7, 19, 45)}
    elif inputs == "resampled":
        changes = {f"at {x} m/px": functools.partial(resampled, x) for x in (0.3, 0.5, 2)}
    else:
        name, cases = {
            "clean": ("Clean masks", bases["Clean masks"]),
            "unet": ("U-Net maps", bases["U-Net maps"]),
            "binary": ("U-Net maps, thresholded", map(thresholded, bases["U-Net maps"])),
            "imagery": ("Aerial photos", scenes(roads, split, "images")),
        }[inputs]
        yield name, list(cases)
    for base, unchanged in bases.items() if changes else ():
        originals = list(unchanged)
        for name, change in changes.items():
            yield f"{base}, {name}", [change(case) for case in originals]


def score(case: Case, method: str) -> dict[str, float]:
    options = {"method": method, "checkpoint": _CHECKPOINT.value, **case.options}
    lines = ggt_jax.extract(case.source, **options).lines
    metres = shapely.transform(lines, lambda points: points * options.get("resolution", 1))
    return ggt_jax.score(case.truth, gpd.GeoSeries(metres), planar=True)


def main(_: list[str]) -> None:
    logging.set_verbosity(logging.WARNING)
    print("| Input | Method | APLS | TOPO F1 |\n| --- | --- | --- | --- |")
    for inputs in _INPUTS.value:
        for name, cases in rows(Path(_ROADS.value), _SPLIT.value, inputs):
            for method in _METHODS.value:
                scores = [score(case, method) for case in cases]
                apls, topo = (np.mean([one[key] for one in scores]) for key in ("apls", "topo_f1"))
                print(f"| {name} | {method} | {apls:.3f} | {topo:.3f} |", flush=True)


if __name__ == "__main__":
    app.run(main)

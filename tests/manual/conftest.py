"""Small stand-ins for the files that the manual's commands name."""

import json
import shutil
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from PIL import Image

import civic_cli.main
import ggt_cli.main
from civic_jax.photos.finding import is_photo

WEIGHTS = {
    file.stem: file for file in Path(__file__).parents[2].glob("*_jax/weights/*.safetensors")
}
ROAD_SUFFIXES = (".pbf", ".osm", ".gpkg", ".shp", ".geojson", ".fgb")


def write_raster(path, in_colour, east=0):
    image = np.zeros((3 if in_colour else 1, 128, 128), np.uint8)
    if in_colour:
        image[:] = np.random.default_rng(east).integers(30, 90, image.shape)
    image[:, 60:67] = 200 if in_colour else 255
    place = rasterio.Affine(1, 0, 374_000 + east, 0, -1, 4_829_000)
    path.parent.mkdir(parents=True, exist_ok=True)
    with rasterio.open(path, "w", "GTiff", 128, 128, len(image), 32631, place, "uint8") as file:
        file.write(image)


def write_scenes(folder):
    for index in range(3):
        for part in ("images", "masks"):
            write_raster(folder / part / f"{index}.tif", part == "images", 128 * index)


def write_roads(path, town):
    roads = gpd.read_file(town).to_crs(4326)
    if path.suffix not in (".pbf", ".osm"):
        roads.to_file(path)
        return
    # GDAL goes by the content, so OSM's XML serves for a .pbf, which it cannot write.
    points, way = shapely.get_coordinates(roads.geometry, return_index=True)
    nodes = [f'<node id="{i}" lon="{x}" lat="{y}"/>' for i, (x, y) in enumerate(points, 1)]
    ways = [
        f'<way id="{index + 1}"><tag k="highway" v="residential"/>'
        + "".join(f'<nd ref="{node + 1}"/>' for node in np.flatnonzero(way == index))
        + "</way>"
        for index in range(len(roads))
    ]
    path.write_text(f'<osm version="0.6">{"".join(nodes + ways)}</osm>')


def write_photos(path):
    names = ("pothole/a.jpg", "pothole/b.jpg", "pothole/c.jpg", "clean/d.jpg")
    files = [path] if is_photo(path) else [path / name for name in names]
    for seed, file in enumerate(files):
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.random.default_rng(seed).integers(0, 255, (48, 64, 3), "u1")).save(file)


def write_scene_graphs(folder):
    box = {"x": 0, "y": 5, "w": 10, "h": 5}
    car, road = ({"object_id": name, "name": name, **box} for name in ("car", "road"))
    relations = [{"subject": car, "predicate": "on", "object": road}]
    folder.mkdir(parents=True)
    graphs = [{"image_id": number, "relationships": relations} for number in range(20)]
    (folder / "relationships.json").write_text(json.dumps(graphs))


def write_text(path):
    """One row that serves as a complaint, a triple and a caption."""
    text, graph = "A mattress on the sidewalk.", "( mattress , on , sidewalk )"
    row = {"subject": "mattress", "predicate": "on", "object": "sidewalk", "text": text}
    table = pd.DataFrame([{**row, "caption": text, "scene_graph": graph}])
    if path.suffix == ".csv":
        table.to_csv(path, index=False)
    else:
        table.to_json(path, orient="records", lines=True)


def write_weights(workdir, line):
    """The shipped model of the role that the command `line` trains or reads."""
    if line.startswith("ggt"):
        name = "segmenter" if "segmenter" in line else "grounded"
    else:
        name = "motifnet" if "motifnet" in line or "adapt" in line else "owl_heads"
    workdir.mkdir(parents=True)
    shutil.copy(WEIGHTS[name], workdir / "best.safetensors")


def write_dataset(path, line, town):
    if line.startswith("civic"):
        write_photos(Path("labelled"))
        assert civic_cli.main.main(["prepare", "labelled", f"--data_dir={path}"]) == 0
        return
    source = [str(town), "--translations=2"]
    if "segmenter" in line:
        write_scenes(Path("labelled"))
        source = ["labelled", "--imagery"]
    places = ["--data_dir=exported", f"--export={path}"] if path.suffix else [f"--data_dir={path}"]
    assert ggt_cli.main.main(["prepare", *source, *places]) == 0


@pytest.fixture
def provide(town, tmp_path, monkeypatch):
    """Makes `name`, which `line` takes through `flag`, in the current folder if it is not there."""
    monkeypatch.chdir(tmp_path)

    def provide(name, line, flag=None):
        path = Path(name)
        if path.exists():
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        if flag in ("checkpoint", "workdir", "init"):
            write_weights(path, line)
        elif flag == "data_dir":
            write_dataset(path, line, town)
        elif path.suffix in ROAD_SUFFIXES:
            write_roads(path, town)
        elif path.suffix in (".csv", ".jsonl"):
            write_text(path)
        elif line.startswith("civic") or "civic_jax" in line:
            (write_scene_graphs if "vrd" in name else write_photos)(path)
        elif path.suffix:
            write_raster(path, "imagery" in line)
        else:
            write_scenes(path)

    return provide

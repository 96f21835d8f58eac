import json

import geopandas as gpd
import numpy as np
import PIL.Image
import pytest

from ggt_cli.main import COMMANDS, main

TINY = [f"--set={one}" for one in ("width=32", "blocks=1", "feed_forward=32", "context_hidden=32")]
WITHOUT = """
import sys
sys.modules.update(dict.fromkeys(sys.argv[1].split(",")))
from ggt_cli.main import main
sys.exit(main(sys.argv[2:]))
"""


@pytest.fixture
def ggt(capsys):
    def run(*arguments):
        status = main(list(map(str, arguments)))
        output, errors = capsys.readouterr()
        assert status == 0, errors
        return json.loads(output) if "--json" in arguments else output

    return run


@pytest.fixture
def mask(tmp_path):
    image = np.zeros((150, 150), np.uint8)
    image[70:77] = 255
    PIL.Image.fromarray(image).save(tmp_path / "mask.png")
    return tmp_path / "mask.png"


def test_from_a_road_file_to_a_trained_ggt_to_a_network(ggt, town, mask, tmp_path, run_python):
    data, export, workdir = (tmp_path / name for name in ("data", "town.npz", "run"))
    name = ggt("prepare", town, f"--data_dir={data}", f"--export={export}")
    assert name.startswith("road_tiles/paper_") and name.count("\n") == 1
    training = [
        "train",
        "--flagfile=ggt_small",
        *TINY,
        "--batch_size=8",
        "--validation_tiles=32",
        "--json",
    ]
    training += [f"--workdir={workdir}", "--warmup_steps=0"]

    # A bare accelerator machine has none of these, and takes its data from the export.
    absent = "tensorflow_datasets,ott,geopandas,shapely,rasterio,torch"
    first = run_python(WITHOUT, absent, *training, f"--data_dir={export}", "--steps=1", devices=4)
    assert first.returncode == 0, first.stderr
    best = ggt(*training, f"--data_dir={data}", "--steps=150")
    assert best["streetmover_exact"] < 0.7 * json.loads(first.stdout)["streetmover_exact"]

    scoring = [
        "evaluate",
        f"--checkpoint={workdir}",
        "--split=validation",
        "--max_tiles=32",
        "--json",
    ]
    scores = ggt(*scoring, f"--data_dir={data}")
    assert scores == ggt(*scoring, f"--data_dir={export}")
    assert scores["streetmover"] == pytest.approx(best["streetmover_exact"], rel=0.03)
    assert {"streetmover_paper", "delta_nodes", "delta_edges", "exact_graphs", "tiles"} < set(
        scores
    )

    extracting = ["extract", mask, f"--output={tmp_path}/a.gpkg", "--json"]
    assert ggt(*extracting, f"--checkpoint={workdir}") != ggt(*extracting)


def test_the_grounded_recipe_learns(ggt, town, tmp_path):
    ggt("prepare", town, f"--data_dir={tmp_path}", "--tiles=metric")
    small = ["--set=channels=16", "--set=blocks=1", "--batch_size=4", "--validation_tiles=16"]
    flags = [f"--data_dir={tmp_path}", f"--workdir={tmp_path}/run", "--warmup_steps=0", "--json"]
    best = ggt("train", "--flagfile=grounded", *small, *flags, "--steps=200")
    assert best["delta_nodes"] < 3 and best["streetmover_exact"] < 0.3


def test_demo_and_score(ggt, tmp_path):
    ggt("demo", f"--output_dir={tmp_path}")
    roads = tmp_path / "demo_roads.geojson"
    assert gpd.read_file(roads).total_bounds == pytest.approx([1.44, 43.6, 1.45, 43.6], abs=0.01)
    picture = np.asarray(PIL.Image.open(tmp_path / "demo_roads.png"))
    assert 0.01 < (picture == (255, 196, 0)).all(axis=-1).mean() < 0.05
    scores = ggt("score", roads, roads, "--json")
    assert [
        scores[key] for key in ("apls", "topo_precision", "topo_recall", "topo_f1")
    ] == pytest.approx([1] * 4)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_needs_no_heavy_library(run_python, command):
    result = run_python(WITHOUT, "jax,numpy", command, "--help")
    assert result.returncode == 0 and f"usage: ggt {command}" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("extract gone.tif --output=a.gpkg", "gone.tif does not exist"),
        ("extract notes.png --output=a.gpkg", "notes.png cannot be read"),
        ("extract mask.png --output=a.kml", "no known format"),
        ("extract mask.png --output=a.gpkg --preview=mask.png", "also an input"),
        ("extract mask.png --output=a.gpkg --checkpoint=notes.png", "notes.png is damaged"),
        ("extract mask.png", "--output"),
        ("extract --output=a.gpkg", "at least one mask"),
        ("prepare gone.shp --data_dir=data", "gone.shp"),
        ("prepare notes.png --data_dir=data", "notes.png cannot be read"),
        ("train --data_dir=data --workdir=run", "run `prepare` first"),
        ("train --data_dir=gone.npz --workdir=run --flagfile=gone", "gone"),
        ("evaluate --data_dir=gone.npz", "gone.npz"),
        ("draw", "no command 'draw'"),
    ],
)
def test_a_mistake_gets_one_line_and_writes_no_result(mask, monkeypatch, capsys, arguments, cause):
    monkeypatch.chdir(mask.parent)
    (mask.parent / "notes.png").write_text("not a picture")
    assert main(arguments.split()) == 1
    output, errors = capsys.readouterr()
    assert not output and errors.count("\n") == 1 and cause in errors
    assert not list(mask.parent.glob("a.*"))

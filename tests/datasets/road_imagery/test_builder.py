import json

import geopandas as gpd
import numpy as np
import PIL.Image
import pytest
import rasterio
import shapely

from ggt_cli.main import main
from ggt_jax.imagery import labelling
from ggt_jax.imagery.segmenting import SHIPPED
from ggt_jax.imagery.sheets import load_sheets
from road_imagery import open_imagery

WEST, NORTH = 374_000, 4_829_000


@pytest.fixture
def folder(tmp_path):
    """Three scenes of 200 m at 0.5 m/px, side by side, with one road 60 m down."""
    for part in ("images", "masks", "valid"):
        (tmp_path / "city" / part).mkdir(parents=True)
    mask = np.zeros((400, 400), np.uint8)
    mask[113:127] = 255
    for index, name in enumerate("abc"):
        picture = np.random.default_rng(index).integers(100, 600, (3, 400, 400), np.uint16)
        picture[:, mask > 0] = 1500
        place = rasterio.Affine(0.5, 0, WEST + 200 * index, 0, -0.5, NORTH)
        file = tmp_path / "city" / "images" / f"{name}.TIF"
        with rasterio.open(file, "w", "GTiff", 400, 400, 3, "EPSG:32631", place, "uint16") as out:
            out.write(picture)
        PIL.Image.fromarray(mask).save(tmp_path / "city" / "masks" / f"{name.upper()}.png")
    valid = np.tile(np.arange(400) < 300, (400, 1))
    PIL.Image.fromarray(valid).save(tmp_path / "city" / "valid" / "a.png")
    return tmp_path / "city"


def prepare(folder, *flags):
    data = folder.parent / "data"
    arguments = ["prepare", str(folder), "--imagery", f"--data_dir={data}", "--validation_scenes=c"]
    assert main([*arguments, *flags]) == 0
    return open_imagery(data)


@pytest.mark.parametrize("labels", ["masks", "roads"])
def test_masks_and_centrelines_give_the_same_sheets(folder, labels):
    if labels == "roads":
        (folder / "masks").rename(folder / "unused")
        (folder / "roads").mkdir()
        road = shapely.LineString([(WEST - 50, NORTH - 60), (WEST + 700, NORTH - 60)])
        gpd.GeoSeries([road], crs=32631).to_crs(4326).to_file(folder / "roads" / "all.geojson")
    sheets = {sheet.scene: sheet for sheet in prepare(folder).splits["train"]}
    assert set(sheets) == {"a", "b"}
    for name, known_columns in (("a", 150), ("b", 200)):
        pixels = sheets[name].decode()[:200, :200]
        assert (pixels[100, :, -1] > 0).sum() == known_columns
        assert np.flatnonzero(pixels[:, 50, -2]).mean() + 0.5 == pytest.approx(60, abs=0.6)
        assert pixels[60, 50, 0] > 200 > pixels[100, 50, 0]
        assert not pixels[:, known_columns:, -2].any()
        assert np.abs(sheets[name].segments[..., 1] - 60).max() < 3


def test_a_large_image_is_cut_into_sheets_that_the_export_keeps(folder, monkeypatch):
    monkeypatch.setattr(labelling, "SHEET_PIXELS", 128)
    records = prepare(folder, f"--export={folder}/a.npz")
    exported = load_sheets(folder / "a.npz", "imagery")
    assert len(records.splits["validation"]) == 4 and exported.name == records.name
    for ours, theirs in zip(exported.splits["train"], records.splits["train"], strict=True):
        assert ours[:3] == theirs[:3] and np.array_equal(ours.segments, theirs.segments)


def test_an_image_without_labels_is_named(folder, capsys):
    (folder / "masks" / "B.png").unlink()
    assert main(["prepare", str(folder), "--imagery", f"--data_dir={folder}/data"]) == 1
    assert "b.TIF has no file" in capsys.readouterr().err


def test_a_fold_learns_and_its_errors_are_on_scenes_it_never_saw(folder, capsys):
    prepare(folder)
    data, run = f"--data_dir={folder.parent}/data", folder.parent / "run"
    small = [f"--set={one}" for one in ("stages=1", "context_layers=0", "folds=2", "crop=32")]
    how = ["--steps=120", "--batch_size=16", "--optimizer=adam", "--learning_rate=0.01", "--json"]
    capsys.readouterr()
    train = ["train", "--flagfile=segmenter", data, f"--workdir={run}", "--init=shipped"]
    assert main([*train, *small, *how, "--warmup_steps=0", "--weight_decay=0"]) == 0
    assert json.loads(capsys.readouterr().out)["iou"] > 0.6

    collect = ["errors", data, f"--output={run}/errors.npz", "--views=2"]
    assert main([*collect, f"--checkpoint={run}"]) == 0
    errors = load_sheets(run / "errors.npz", "errors")
    assert [sheet.scene for sheet in errors.splits["train"]] == ["a", "a"]
    for sheet in errors.splits["train"]:
        brightest = sheet.decode()[:, 10:80, 0].mean(axis=1).argmax()
        assert brightest == pytest.approx(sheet.segments[..., 1].mean(), abs=3)
    assert main([*collect, f"--checkpoint={SHIPPED}"]) == 1
    assert "saw every scene" in capsys.readouterr().err


def test_class_masks_take_the_flags_of_extract(folder, capsys):
    for file in (folder / "masks").iterdir():
        classes = np.where(np.asarray(PIL.Image.open(file)), 3, np.arange(400) // 200)
        PIL.Image.fromarray(classes.astype(np.uint8)).save(file)
    assert main(["prepare", str(folder), "--imagery", f"--data_dir={folder}/data"]) == 1
    assert "--road_values" in capsys.readouterr().err
    sheet, _ = prepare(folder, "--road_values=3").splits["train"]
    assert np.abs(sheet.segments[..., 1] - 60).max() < 3


def test_one_images_roads_do_not_serve_the_others(folder, town, capsys):
    (folder / "masks").rename(folder / "roads")
    (folder / "roads" / "a.gpkg").write_bytes(town.read_bytes())
    assert main(["prepare", str(folder), "--imagery", f"--data_dir={folder}/data"]) == 1
    assert "b.TIF has no file" in capsys.readouterr().err

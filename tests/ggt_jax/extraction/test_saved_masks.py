import numpy as np
import PIL.Image
import pyproj
import pytest
import shapely
from scipy import ndimage

import ggt_jax
from streetgraph.errors import UserError

ROADS, HOUSES = np.zeros((2, 120, 160), np.uint8)
ROADS[30:37] = ROADS[:, 100:107] = HOUSES[60:100, 20:70] = 1


def extract(source, **options):
    return ggt_jax.extract(source, method="skeleton", **options)


def assert_finds_the_roads(source, corner=(0, 0), **options):
    truth = shapely.MultiLineString([[(0, 33.5), (160, 33.5)], [(103.5, 0), (103.5, 120)]])
    lines = shapely.multilinestrings(extract(source, **options).lines)
    assert shapely.transform(lines, lambda xy: np.abs(xy - corner)).hausdorff_distance(truth) < 5


def on_glass(colour, alpha):
    return np.dstack([*(np.full_like(alpha, value) for value in colour), alpha])


@pytest.mark.parametrize(
    "source",
    [
        ROADS[None, None].astype(float),
        on_glass((255, 255, 255), np.where(ROADS, 255, 1 + np.arange(160) % 40).astype(np.uint8)),
        ndimage.uniform_filter(255 * ROADS, 2),
        np.ma.array(ROADS + 7.0 * HOUSES, mask=HOUSES),
    ],
    ids=["batch of one", "in the alpha band", "few greys at the edges", "masked"],
)
def test_unusual_arrays_give_the_same_roads(source):
    assert_finds_the_roads(source)


@pytest.mark.parametrize(
    ("source", "flag", "options"),
    [
        (255 * ROADS + 128 * HOUSES, "--road_values", {"road_values": (255,)}),
        (10 + 40 * ROADS + 70 * HOUSES, "--road_values", {"road_values": (50,)}),
        (on_glass((0, 0, 0), 255 * ROADS), "--invert", {"invert": True}),
        (on_glass((255, 0, 0), 255 * ROADS), "--band", {"band": 1}),
        (ROADS * np.linspace(70, 97, 160).astype(np.uint8), "--full_scale", {"full_scale": 100}),
    ],
)
def test_what_would_give_no_roads_or_wrong_ones_names_a_flag(source, flag, options):
    with pytest.raises(UserError, match=flag):
        extract(source)
    assert_finds_the_roads(source, **options)


def test_a_palette_of_classes_lists_its_indices(tmp_path):
    picture = PIL.Image.fromarray(2 * ROADS + HOUSES)
    picture.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
    picture.save(tmp_path / "a.png")
    with pytest.raises(UserError, match=r"2 is #008000.*--road_values"):
        extract(tmp_path / "a.png")
    assert_finds_the_roads(tmp_path / "a.png", road_values=(2,))


def test_roads_marked_as_nodata_differ_from_an_empty_tile_with_a_margin(save):
    hidden = save(255 * ROADS, nodata=255)
    with pytest.raises(UserError, match="--road_values=255"):
        extract(hidden)
    assert_finds_the_roads(hidden, (374_000, 4_829_000), road_values=(255,))
    margin = np.where(np.indices(ROADS.shape)[1] < 50, 255, 0).astype(np.uint8)
    assert not len(extract(save(margin, nodata=255)).lines)


def test_a_world_file_takes_its_crs_from_a_prj(tmp_path):
    PIL.Image.fromarray(255 * ROADS).save(tmp_path / "a.png")
    (tmp_path / "a.pgw").write_text("1\n0\n0\n-1\n374000.5\n4828999.5\n")
    assert extract(tmp_path / "a.png").crs is None
    (tmp_path / "a.prj").write_text(pyproj.CRS(32631).to_wkt("WKT1_ESRI"))
    assert extract(tmp_path / "a.png").crs.to_epsg() == 32631
    assert_finds_the_roads(tmp_path / "a.png", (374_000, 4_829_000))


@pytest.mark.parametrize("shape", [(1, 300), (300, 1)])
def test_an_image_one_pixel_wide(shape):
    mask = (np.arange(300) < 100).reshape(shape)
    assert extract(mask).lengths.tolist() == [pytest.approx(100, abs=2)]


def test_a_preview_never_replaces_its_mask(tmp_path):
    PIL.Image.fromarray(255 * ROADS).save(tmp_path / "a.png")
    with pytest.raises(UserError, match="also an input"):
        extract(tmp_path / "a.png", preview=tmp_path / "a.png")

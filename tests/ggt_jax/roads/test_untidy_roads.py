import geopandas as gpd
import pytest
import shapely

from ggt_jax import score
from ggt_jax.roads.classes import DRIVABLE
from ggt_jax.roads.reading import read_roads
from ggt_jax.tiles.regions import load_regions
from ggt_jax.tiles.spec import PRESETS
from streetgraph.errors import UserError


@pytest.fixture
def roads(town):
    return gpd.read_file(town)


@pytest.mark.parametrize(
    ("part", "cause"), [("shp", "is cut short"), ("dbf", "lacks its .dbf"), ("shx", "its .shx")]
)
def test_a_partly_copied_shapefile_is_refused(roads, tmp_path, part, cause):
    roads.to_file(tmp_path / "a.shp")
    file = tmp_path / f"a.{part}"
    file.write_bytes(file.read_bytes()[:-500]) if part == "shp" else file.unlink()
    with pytest.raises(UserError, match=cause):
        read_roads(tmp_path / "a.shp")


def test_street_names_in_another_encoding_do_no_harm(roads, tmp_path):
    roads.assign(name="Allée").to_file(tmp_path / "a.shp", encoding="latin1")
    (tmp_path / "a.cpg").write_text("UTF-8")
    assert len(read_roads(tmp_path / "a.shp")) == 25


def test_a_table_is_scored_as_its_file_is(roads, town):
    untidy = roads.copy()
    untidy.loc[50] = ["primary", roads.geometry[3].buffer(30)]
    untidy.loc[51] = ["primary", None]
    assert list(score(untidy, town).values()) == pytest.approx([1] * 6)


def test_a_layer_is_chosen_in_the_file_that_has_several(roads, town, tmp_path):
    roads.to_file(tmp_path / "a.gpkg", layer="streets")
    roads[:3].to_file(tmp_path / "a.gpkg", layer="rails")
    assert score(tmp_path / "a.gpkg", town, layer="Streets")["apls"] == pytest.approx(1)


def test_scores_that_would_mean_nothing_are_refused(roads):
    with pytest.raises(UserError, match="the truth holds no lines"):
        score(roads.buffer(3), roads)
    with pytest.raises(UserError, match="leave out --planar"):
        score(roads.to_crs(4326), roads.to_crs(4326), planar=True)


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        ([(1.44, 43.6), (0, 0)], r"to \[0.0, 0.0\]: remove its stray vertex"),
        ([(139.7, 35.7), (139.701, 35.7)], "each city in a file of its own"),
    ],
)
def test_roads_far_from_the_rest_are_named(roads, tmp_path, extra, cause):
    lines = [*roads.to_crs(4326).geometry, shapely.LineString(extra)]
    gpd.GeoSeries(lines, crs=4326).to_file(tmp_path / "a.gpkg")
    with pytest.raises(UserError, match=cause):
        load_regions([tmp_path / "a.gpkg"], PRESETS["metric"], DRIVABLE)

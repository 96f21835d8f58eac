import shutil

import geopandas as gpd
import pytest
import shapely

from ggt_jax.roads.projecting import in_lon_lat
from ggt_jax.roads.reading import read_roads
from streetgraph.errors import UserError

LINE = shapely.LineString([(1.44, 43.6), (1.441, 43.601)])


def write(path, geometry, layer=None, **columns):
    gpd.GeoDataFrame(columns, geometry=geometry, crs=4326).to_file(path, layer=layer)
    return path


@pytest.mark.parametrize("name", ["a.shp", "a.geojson", "a.fgb", "a.parquet", "A.GPKG"])
def test_each_format_gives_the_same_roads(town, tmp_path, name):
    table = gpd.read_file(town).to_crs(2154).rename(columns={"highway": "HIGHWAY"})
    path = tmp_path / name
    table.to_parquet(path) if name.endswith("parquet") else table.to_file(path)
    roads = read_roads(path).to_crs(32631)
    assert len(roads) == 25
    assert roads.length.sum() == pytest.approx(gpd.read_file(town).length[1:].sum())


def test_a_zipped_folder_holding_a_shapefile(tmp_path):
    (tmp_path / "in" / "folder").mkdir(parents=True)
    write(tmp_path / "in" / "folder" / "roads.shp", [LINE])
    assert len(read_roads(shutil.make_archive(tmp_path / "roads", "zip", tmp_path / "in"))) == 1


def test_multi_lines_are_split_and_other_features_counted(tmp_path, caplog):
    both = shapely.force_3d(shapely.MultiLineString([LINE, LINE.offset_curve(1)]), 5)
    path = write(tmp_path / "a.geojson", [both, None, shapely.Point(1, 2), LINE.buffer(1)])
    with caplog.at_level("INFO"):
        roads = read_roads(path)
    assert len(roads) == 2 and not roads.has_z.any()
    assert "3 that are not lines" in caplog.text


def test_classes(tmp_path):
    classes = ["Primary ", "['footway', 'service']", "path;residential", "footway", None]
    path = write(tmp_path / "a.gpkg", [LINE] * 5, fclass=classes)
    assert [len(read_roads(path, *chosen)) for chosen in ([], [["footway"]], [["all"]])] == [
        3,
        2,
        5,
    ]
    with pytest.raises(UserError, match=r"footway.*--road_classes"):
        read_roads(path, ["motorway"])


def test_only_several_line_layers_need_a_choice(tmp_path):
    path = write(tmp_path / "a.gpkg", [shapely.Point(1, 2)], "stops")
    assert len(read_roads(write(path, [LINE], "roads"))) == 1
    with pytest.raises(UserError, match=r"roads, rails.*--layer"):
        read_roads(write(path, [LINE] * 2, "rails"))
    assert len(read_roads(path, layer="rails")) == 2


@pytest.mark.parametrize("suffix", ["shp", "zip", "gpkg", "geojson", "parquet", "pbf", "graphml"])
@pytest.mark.parametrize("content", [b"", b"not a map"])
def test_unreadable_files_are_named(tmp_path, suffix, content):
    (tmp_path / f"bad.{suffix}").write_bytes(content)
    with pytest.raises(UserError, match=f"bad.{suffix} cannot be read"):
        read_roads(tmp_path / f"bad.{suffix}")


def test_a_missing_or_wrong_crs_is_refused():
    far = shapely.LineString([(374_000, 4_829_000), (374_100, 4_829_000)])
    with pytest.raises(UserError, match="no CRS"):
        in_lon_lat("a.shp", gpd.GeoSeries([far]))
    with pytest.raises(UserError, match="do not fit its CRS"):
        in_lon_lat("a.geojson", gpd.GeoSeries([far], crs=4326))


@pytest.mark.parametrize(
    ("name", "kilometres"),
    [
        ("cities/aleppo.parquet", 4812),
        ("cities/douala.shp.zip", 3073),
        ("cities/liege.gpkg", 2659),
        ("cities/salt_lake_city.geojson", 2079),
        ("cities/wuhan.fgb", 7184),
        ("cities/porto_alegre.osm.pbf", 2025),
        ("cities/sao_paulo.osm.pbf", 776),
        ("cities/helsinki.osm.pbf", 96),  # The published 107 counts squares and platforms.
        ("cities/krems.osm", 227),
        ("cities/maisons_laffitte.graphml", 78),
        ("toulouse/toulouse_roads.shp", 2889),
    ],
)
def test_real_files_have_their_published_length(shared, name, kilometres):
    roads = read_roads(shared / "data/roads" / name, ["all"])
    distinct = roads.to_crs(roads.estimate_utm_crs()).normalize().drop_duplicates()
    assert distinct.length.sum() / 1000 == pytest.approx(kilometres, rel=0.02)

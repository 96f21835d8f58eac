"""Input past a limit is refused from its header, in far less memory than it would fill."""

import json
import struct
import zlib

import pytest

CAPPED = """
import json, os, resource, sys
os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.chdir(sys.argv[1])
resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
import geopandas as gpd, shapely
from civic_jax.photos.reading import open_photo
from civic_jax.triples.complaints import read_complaints
from ggt_jax import extract, score, streetmover
from ggt_jax.roads.reading import read_roads
from streetgraph.errors import UserError
from streetgraph.weights import load_weights
long_road = gpd.GeoSeries([shapely.LineString([(0, 0), (1e9, 0)])])
many_nodes = {"nodes": [[0, 0]] * 100_000, "edges": []}
for call in json.loads(sys.argv[2]):
    try:
        print("accepted", eval(call))
    except UserError as error:
        print(error)
"""
CAUSES = {
    "extract('pixels.vrt')": "over 10,000,000,000 pixels",
    "extract('area.vrt')": "over 100,000 km²",
    "extract('coarse.vrt')": "outside 0.01 to 10 m",
    "read_roads('huge.geojson')": "over 4 GB",
    "read_complaints('huge.csv')": "over 4 GB",
    "load_weights('huge.safetensors')": "not a Streetgraph weights file",
    "open_photo('large.png')": "120 megapixels",
    "open_photo('huge.png')": "120 megapixels",
    "score(long_road, long_road, planar=True)": "over 20,000 km",
    "streetmover(many_nodes, many_nodes)": "up to 2,000 nodes",
}


def raster_header(side, metres):
    """Its pixels are in a file that is missing, so reading any gives another message."""
    return f"""<VRTDataset rasterXSize="{side}" rasterYSize="{side}"><SRS>EPSG:32631</SRS>
    <GeoTransform>100000, {metres}, 0, 5000000, 0, -{metres}</GeoTransform>
    <VRTRasterBand dataType="Byte" band="1"><SimpleSource><SourceFilename>gone.tif</SourceFilename>
    </SimpleSource></VRTRasterBand></VRTDataset>"""


def png_header(side):
    chunks = [b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 6, 0, 0, 0), b"IDAT"]
    framed = (struct.pack(f">I{len(x)}sI", len(x) - 4, x, zlib.crc32(x)) for x in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


@pytest.fixture(scope="module")
def messages(tmp_path_factory, run_python):
    folder = tmp_path_factory.mktemp("limits")
    for name, side, metres in (("pixels", 200_000, 1), ("area", 90_000, 5), ("coarse", 9000, 30)):
        (folder / f"{name}.vrt").write_text(raster_header(side, metres))
    for name, side in (("large", 12_000), ("huge", 60_000)):
        (folder / f"{name}.png").write_bytes(png_header(side))
    for suffix in ("geojson", "csv", "safetensors"):
        with (folder / f"huge.{suffix}").open("wb") as sparse:
            sparse.truncate(5 << 30)
    result = run_python(CAPPED, folder, json.dumps(list(CAUSES)))
    assert result.returncode == 0, result.stderr
    return dict(zip(CAUSES, result.stdout.splitlines(), strict=True))


@pytest.mark.parametrize("call", CAUSES)
def test_the_limit_is_named(messages, call):
    assert CAUSES[call] in messages[call]

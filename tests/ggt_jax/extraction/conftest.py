import numpy as np
import pytest
import rasterio
import rasterio.features
import shapely


@pytest.fixture(scope="session")
def draw():
    """Lines in pixel coordinates to a 0/255 mask."""

    def draw(lines, shape=(200, 260), width=7):
        strokes = [shapely.LineString(line).buffer(width / 2) for line in lines]
        return rasterio.features.rasterize(strokes, shape, default_value=255, dtype=np.uint8)

    return draw


@pytest.fixture
def save(tmp_path):
    """Writes a GeoTIFF, by default at 1 m/px in UTM zone 31N."""

    def save(array, name="mask.tif", crs=32631, transform=None, **profile):
        bands = array.reshape(-1, *array.shape[-2:])
        count, height, width = bands.shape
        transform = transform or rasterio.Affine(1, 0, 374_000, 0, -1, 4_829_000)
        layout = (width, height, count, rasterio.CRS.from_user_input(crs), transform, array.dtype)
        with rasterio.open(tmp_path / name, "w", "GTiff", *layout, **profile) as raster:
            raster.write(bands)
        return tmp_path / name

    return save

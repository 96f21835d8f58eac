import numpy as np
import pytest
import shapely
from rasterio.windows import Window, subdivide

import ggt_jax
from ggt_jax.extraction.blockwise import Blockwise
from ggt_jax.extraction.photos import Photo
from ggt_jax.extraction.rasters import open_raster
from streetgraph.errors import UserError

PICTURE = np.random.default_rng(0).integers(20, 230, (3, 40, 50), np.uint8)


def read(source):
    with open_raster(source) as raster:
        return Photo(raster).read(Window(0, 0, raster.width, raster.height))


@pytest.mark.parametrize("gain", [257, 8])
def test_sixteen_and_eleven_bits_read_as_eight_do(save, gain):
    deep = save(PICTURE.astype(np.uint16) * gain, "deep.tif")
    np.testing.assert_allclose(read(deep), read(save(PICTURE)), atol=1e-5)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_transparent_and_nodata_ground_has_no_data_and_sets_no_level(save, dtype):
    alpha = np.zeros((1, 40, 60), dtype)
    alpha[..., :50] = np.iinfo(dtype).max
    wide = np.pad(PICTURE, ((0, 0), (0, 0), (0, 10)), constant_values=3).astype(dtype)
    rgba = save(np.concatenate([wide, alpha]), "rgba.tif", photometric="RGB", alpha="YES")
    expected = np.pad(read(save(PICTURE)), ((0, 0), (0, 0), (0, 10)))
    for source in (rgba, save(wide, "nodata.tif", nodata=3)):
        np.testing.assert_allclose(read(source), expected, atol=0.02)


def test_each_kind_of_input_names_the_flag_that_it_needs(draw):
    mask = draw([[(0, 9), (260, 99)]])
    with pytest.raises(UserError, match="give --imagery"):
        ggt_jax.extract(PICTURE.transpose(1, 2, 0))
    with pytest.raises(UserError, match="not in colour"):
        ggt_jax.extract(mask, imagery=True)
    with pytest.raises(UserError, match="leave out --imagery"):
        ggt_jax.extract(np.dstack([mask] * 3), imagery=True)


def test_blocks_read_as_one_image():
    whole = np.random.default_rng(0).integers(0, 256, (70, 90)) / 255
    windows = subdivide(Window(0, 0, 90, 70), 10, 10)
    blocks = Blockwise(windows, (whole[window.toslices()] for window in windows))
    for row in range(0, 70, 10):
        for column in range(0, 90, 10):
            found = blocks.read(Window(column - 3, row - 3, 16, 16))
            expected = np.pad(whole, 3)[row : row + 16, column : column + 16]
            np.testing.assert_allclose(found, expected, atol=1e-6)


def test_a_real_photo_gives_its_roads(shared):
    folder, square = shared / "data/roads/imagery/massachusetts", np.s_[..., :700, :700]
    with (
        open_raster(folder / "images/scene_03.jpg") as photo,
        open_raster(folder / "masks/scene_03.png") as mask,
    ):
        found = ggt_jax.extract(photo.read()[square], imagery=True, views=1)
        truth = ggt_jax.extract(mask.read(1)[square], method="skeleton")
    near = shapely.multilinestrings(found.lines) & shapely.union_all(truth.lines).buffer(4)
    assert near.length > 0.75 * max(found.lengths.sum(), truth.lengths.sum())

import numpy as np
import PIL.Image
import pytest
from rasterio.windows import Window

from ggt_jax.extraction.masks import Mask, MaskOptions
from ggt_jax.extraction.rasters import open_raster
from streetgraph.errors import UserError

ROADS = np.zeros((40, 50), bool)
ROADS[8:16] = ROADS[:, 32:40] = True
SOFT = ROADS * np.linspace(0.4, 1, 50)
NOISE = np.random.default_rng(0).normal(size=(40, 50, 3))


def read(source, **options):
    with open_raster(source) as raster:
        return Mask(raster, MaskOptions(**options)).read(Window(0, 0, 50, 40))


@pytest.mark.parametrize("expected", [ROADS, SOFT], ids=["binary", "soft"])
@pytest.mark.parametrize(
    ("scale", "dtype"),
    [
        (1, "float16"),
        (1, "float64"),
        (100, "uint8"),
        (255, "uint8"),
        (255, "float32"),
        (65535, "uint16"),
    ],
)
def test_any_scale_of_values(expected, scale, dtype):
    np.testing.assert_allclose(read((expected * scale).astype(dtype)), expected, atol=0.011)


@pytest.mark.parametrize("mode", ["1", "L", "P", "LA", "RGB", "RGBA"])
def test_any_png_mode(tmp_path, mode):
    PIL.Image.fromarray(ROADS).convert(mode).save(tmp_path / "a.png")
    np.testing.assert_array_equal(read(tmp_path / "a.png"), ROADS)


def test_other_ways_of_saving_a_mask(tmp_path, save):
    PIL.Image.fromarray(ROADS).convert("RGB").save(tmp_path / "a.jpg")
    on_glass = np.dstack([np.full(ROADS.shape, 255)] * 3 + [ROADS * 255]).astype(np.uint8)
    flagged = np.where(np.arange(50) < 3, 255, ROADS).astype(np.uint8)
    sources = [
        ROADS,
        ROADS.astype(int)[None],
        ROADS[..., None] * np.uint8(7),
        np.where(ROADS, 1.0, np.nan),
        np.where(ROADS, 237, 31).astype(np.uint8),
        on_glass,
        tmp_path / "a.jpg",
        save(ROADS.astype(np.uint8), nodata=0),
        save(flagged, "flagged.tif", nodata=255),
    ]
    for index, source in enumerate(sources):
        np.testing.assert_allclose(read(source)[:, 3:], ROADS[:, 3:], atol=0.05, err_msg=str(index))


def test_faint_noise_is_not_stretched_into_roads():
    assert read(np.abs(NOISE[..., 0]) * 0.01).max() < 0.05
    assert read(np.where(ROADS, 0.02, 0.0)).max() < 0.05


@pytest.mark.parametrize(
    ("source", "flag", "options"),
    [
        (~ROADS, "--invert", {"invert": True}),
        (np.where(ROADS, 9, -9) + NOISE[..., 0], "--logits", {"logits": True}),
        (np.where(ROADS, 2, np.arange(50) % 2), "--road_values", {"road_values": (2,)}),
        (np.where(ROADS, 1, np.arange(50) % 9 // 8 * 255), "--road_values", {"road_values": (1,)}),
        (np.stack([~ROADS, ROADS]), "--band", {"band": 2}),
        (ROADS * (4000 + NOISE[..., 0]), "--full_scale", {"full_scale": 4000}),
    ],
)
def test_an_ambiguous_raster_names_the_flag_that_settles_it(source, flag, options):
    with pytest.raises(UserError, match=flag):
        read(source)
    np.testing.assert_allclose(read(source, **options), ROADS, atol=0.01)


@pytest.mark.parametrize("bands", [1, 3])
def test_photos_are_refused(bands):
    with pytest.raises(UserError, match="photo"):
        read((110 + 30 * NOISE[..., :bands]).clip(0, 255).astype(np.uint8))


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif"])
@pytest.mark.parametrize("share", [0, 0.7])
def test_files_cut_short_are_refused(tmp_path, suffix, share):
    path = tmp_path / f"a.{suffix}"
    PIL.Image.fromarray((np.abs(NOISE[..., 0]) * 40).astype(np.uint8)).resize((400, 400)).save(path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(UserError, match=f"a.{suffix} (is damaged|cannot be read)"):
        read(path)

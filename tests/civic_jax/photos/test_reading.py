import numpy as np
import pytest
from PIL import ExifTags, Image

from civic_jax.photos import reading
from civic_jax.photos.finding import find_photos
from civic_jax.photos.reading import open_photo
from streetgraph.errors import UserError


def upright(width=96, height=64):
    """Grey, with a bright top left quarter, so that every turn and mirroring shows."""
    pixels = np.full((height, width, 3), 60, np.uint8)
    pixels[: height // 2, : width // 2] = 200
    return Image.fromarray(pixels)


def assert_upright(photo):
    assert (photo.width, photo.height, photo.image.mode) == (96, 64, "RGB")
    assert np.abs(np.asarray(photo.image, float) - upright()).mean() < 3


@pytest.mark.parametrize(
    "name",
    [
        "RGB.jpg",
        "L.jpg",
        "CMYK.jpg",
        "P.png",
        "LA.png",
        "RGBA.png",
        "RGBA.webp",
        "RGB.heic",
        "RGB.tiff",
    ],
)
def test_formats_and_modes_give_the_same_pixels(tmp_path, name):
    upright().convert(name.split(".")[0], palette=Image.Palette.ADAPTIVE).save(tmp_path / name)
    assert_upright(open_photo(tmp_path / name))


def test_sixteen_bit_grey_is_scaled(tmp_path):
    Image.fromarray(np.asarray(upright())[..., 0].astype(np.uint16) * 257).save(tmp_path / "a.png")
    assert_upright(open_photo(tmp_path / "a.png"))


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "heic", "tiff"])
@pytest.mark.parametrize(
    ("orientation", "stored"),
    [(2, "FLIP_LEFT_RIGHT"), (3, "ROTATE_180"), (6, "ROTATE_90"), (8, "ROTATE_270")],
)
def test_exif_rotation_is_applied_once(tmp_path, suffix, orientation, stored):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    upright().transpose(Image.Transpose[stored]).save(tmp_path / f"a.{suffix}", exif=exif.tobytes())
    assert_upright(open_photo(tmp_path / f"a.{suffix}"))


def test_a_large_photo_keeps_its_size_though_it_is_decoded_small(tmp_path):
    upright(4000, 3000).save(tmp_path / "a.jpg")
    photo = open_photo(tmp_path / "a.jpg")
    assert (photo.width, photo.height, photo.image.size) == (4000, 3000, (960, 720))


@pytest.mark.parametrize(
    ("gps", "location"),
    [
        (
            {1: "S", 2: (33.0, 30.0, 0.0), 3: "W", 4: (70.0, 0.0, 36.0)},
            {"lat": -33.5, "lon": -70.01},
        ),
        ({1: "N", 2: (0.0, 0.0, 0.0), 3: "E", 4: (0.0, 0.0, 0.0)}, None),
        ({1: "N", 2: (91.0, 0.0, 0.0), 3: "E", 4: (1.0, 0.0, 0.0)}, None),
        ({1: "N", 2: (43.0, 0.0, 0.0)}, None),
    ],
)
def test_location(tmp_path, gps, location):
    exif = Image.Exif()
    exif[ExifTags.IFD.GPSInfo] = gps
    upright().save(tmp_path / "a.jpg", exif=exif)
    assert open_photo(tmp_path / "a.jpg").location == location


def test_a_cut_file_is_refused_wherever_it_is_cut():
    content = reading.jpeg_bytes(upright())
    for length in range(0, len(content) - 10, 37):
        with pytest.raises(UserError):
            open_photo(content[:length])


def test_too_many_pixels_are_refused():
    with pytest.raises(UserError, match="megapixels"):
        open_photo(reading.jpeg_bytes(upright()), most_pixels=96 * 64 - 1)


def test_finding_walks_trees_and_counts_other_files(tmp_path, caplog):
    (tmp_path / "deep").mkdir()
    for name in ("deep/B.JPG", "a[1].heic", "._a.jpg", "notes.txt"):
        (tmp_path / name).touch()
    found = find_photos([tmp_path, tmp_path / "a[1].heic", tmp_path / "*" / "B*"])
    assert found == [tmp_path / "a[1].heic", tmp_path / "deep/B.JPG"]
    assert "skipped 1 files" in caplog.text

import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageOps

from civic_jax.annotations.records import LabelledPhoto
from civic_jax.annotations.splits import keep_together, split_photos
from civic_jax.photos.reading import jpeg_bytes


def scene(random):
    return Image.fromarray(random.integers(30, 220, (9, 12, 3), np.uint8)).resize((160, 120))


def record(name, image, label="pothole"):
    labels = frozenset([label])
    return LabelledPhoto(name, "set", jpeg_bytes(image, 70), (), np.zeros((0, 4)), labels, labels)


def split_of(photos):
    return {one.name: split for split, listed in split_photos(photos).items() for one in listed}


@pytest.mark.parametrize("seed", range(3))
def test_copies_stay_with_their_original_and_classes_are_split_alike(seed):
    random = np.random.default_rng(seed)
    images = [scene(random) for _ in range(60)]
    photos = [record(f"{i}", x, "crack" if i < 40 else "manhole") for i, x in enumerate(images)]
    changes = (
        ImageOps.mirror,
        lambda image: image.resize((90, 70)),
        lambda image: ImageEnhance.Brightness(image).enhance(0.7),
    )
    copies = [record(f"copy {i}", changes[i % 3](images[i]), "crack") for i in range(18)]
    splits = split_of(photos + copies)
    assert all(splits[f"copy {i}"] == splits[f"{i}"] for i in range(18))
    manholes = [splits[f"{i}"] for i in range(40, 60)]
    assert [manholes.count(name) for name in ("train", "validation", "test")] == [13, 3, 4]


def test_a_road_section_is_never_split():
    random = np.random.default_rng(0)
    names = [f"{i}_RS_386_386RS12473{i % 6}_{i}.jpg" for i in range(30)]
    splits = split_of([record(name, scene(random)) for name in names])
    assert len({(i % 6, splits[name]) for i, name in enumerate(names)}) == 6
    assert len(set(splits.values())) == 3


def test_a_sources_own_splits_yield_to_a_duplicate():
    random = np.random.default_rng(0)
    one, other = (jpeg_bytes(scene(random)) for _ in range(2))
    splits = keep_together(["test", "train", "test", "test"], [one, one, other, b""])
    assert splits == ["train", "train", "test", "test"]

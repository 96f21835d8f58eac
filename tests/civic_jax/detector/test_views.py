import numpy as np
import pytest
from PIL import Image

from civic_jax.annotations.records import LabelledPhoto
from civic_jax.detector.targets import make_targets
from civic_jax.detector.views import issue_free_views, training_views
from civic_jax.photos.painting import pixel_box
from civic_jax.photos.reading import jpeg_bytes

CLASSES = ("pothole", "garbage", "crack")


@pytest.fixture(scope="module")
def photos():
    """Black photos with one white box each."""
    random, made = np.random.default_rng(0), []
    for index in range(12):
        start = random.uniform(0, 0.7, 2)
        box = np.array([*start, *(start + 0.25)], np.float32)
        image = Image.new("RGB", (240, 160))
        image.paste("white", pixel_box(box, image.size))
        label = CLASSES[index % 2]
        only = frozenset([label])
        made.append(
            LabelledPhoto(f"{index}", label, jpeg_bytes(image), (label,), box[None], only, only)
        )
    return made


def test_boxes_follow_their_pixels_through_every_view(photos):
    views = list(training_views(photos))
    assert any(len(view.tiles) == 4 for view in views)
    for view in views:
        for box in view.boxes:
            inside = np.asarray(view.image.crop(pixel_box(box, view.image.size)))
            assert (inside > 100).mean() > 0.85


def test_issue_free_views_show_no_issue(photos):
    views = list(issue_free_views(photos))
    assert len(views) == len(photos)
    assert all((np.asarray(view.image) > 220).mean() < 0.005 for view in views)


def test_a_class_that_the_source_did_not_label_is_no_negative(photos):
    whole = make_targets(next(training_views(photos)), CLASSES, 4)
    assert whole.known.all(0).tolist() == whole.known.any(0).tolist() == [True, False, False]
    crop = make_targets(next(issue_free_views(photos)), CLASSES, 4)
    assert crop.known.all(0).tolist() == [True, True, False]

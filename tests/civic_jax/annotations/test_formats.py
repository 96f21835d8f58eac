import collections
import json
import logging

import numpy as np
import pytest
from PIL import Image

from civic_jax.annotations.classes import parse_class_map
from civic_jax.annotations.reading import ReadingOptions, read_labelled_photos
from streetgraph.errors import UserError

# One box, from (20, 10) to (120, 60) in a photo of 200 × 100, in every format.
COCO = {
    "images": [{"id": 7, "file_name": "C:\\old\\a.jpg", "width": 400, "height": 200}],
    "annotations": [{"image_id": 7, "category_id": 3, "bbox": [40, 20, 200, 100]}],
    "categories": [{"id": 3, "name": "Potholes"}],
}
RELEASE = {
    "images": [{"id": 2**40, "file_name": "images/a.JPG", "width": 200, "height": 100}],
    "annotations": [{"image_id": 2**40, "category_id": 155, "bbox": [102.4, 51.2, 512, 256]}],
    "categories": [
        {"id": id_, "name": name}
        for id_, name in {1: "__background__", 2: "car", 152: "crack", 155: "pothole"}.items()
    ],
}
VOC = """<annotation><filename>stale.jpg</filename><object><name>pothole</name><bndbox>
<xmin>20</xmin><ymin>10</ymin><xmax>120.0</xmax><ymax>60</ymax></bndbox></object></annotation>"""
CSV = "file,label,xmin,ymin,xmax,ymax\n"
SETS = {
    "coco": {"annotations/instances.json": json.dumps(COCO)},
    "release": {"pothole_coco.json": json.dumps(RELEASE)},
    "yolo": {"data.yaml": "names: [pothole]", "labels/a.txt": "\n0 0.35 0.35 0.5 0.5\r\n"},
    "polygon": {"data.yml": "names: {0: pothole}", "labels/a.txt": "0 .1 .1 .6 .1 .3 .6"},
    "darknet": {"classes.txt": "pothole\n", "images/a.txt": "0 0.35 0.35 0.5 0.5"},
    "voc": {"Annotations/a.xml": VOC},
    "csv": {"labels.csv": CSV + "a.jpg,POTHOLE,20,10,120,60"},
    "excel": {
        "b.csv": "\ufeffSurvey\n\nImage;Class;X;Y;Width;Height\na;pothole;20,0;10;100;50\n;;;;;"
    },
}


def write(folder, files):
    (folder / "images").mkdir()
    Image.new("RGB", (200, 100)).save(folder / "images/a.JPG")
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return [folder]


@pytest.mark.parametrize("name", SETS)
def test_every_format_gives_the_same_record(tmp_path, name):
    (photo,) = read_labelled_photos(write(tmp_path, SETS[name]))
    assert photo.labels == ("pothole",)
    assert photo.present == photo.labelled_classes == {"pothole"}
    np.testing.assert_allclose(photo.boxes, [[0.1, 0.1, 0.6, 0.6]], atol=1e-6)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"labels.csv": CSV + "a.jpg,pothole,20,ten,120,60"}, "line 2"),
        ({"labels.csv": "file,label,xmin,ymin\na.jpg,pothole,1,2"}, "name them"),
        ({"labels.csv": CSV + "other.jpg,pothole,20,10,120,60"}, "1 missing photos"),
        ({"data.yaml": "names: [pothole]", "labels/a.txt": "1 .3 .3 .5 .5"}, "line 1"),
        ({"data.yaml": "names: [pothole]", "labels/a.txt": "0 70 35 100 50"}, "fractions"),
        ({"labels/a.txt": "0 .3 .3 .5 .5"}, "data.yaml"),
        ({"a.xml": VOC[:-20]}, "not Pascal VOC"),
        ({"a.json": json.dumps({**COCO, "categories": []})}, "not COCO"),
    ],
)
def test_bad_labels_name_the_cause(tmp_path, files, message):
    with pytest.raises(UserError, match=message):
        read_labelled_photos(write(tmp_path, files))


def test_skipped_items_are_counted_and_classes_are_mapped(tmp_path, caplog):
    rows = ["a,Trash-Bag,150,50,300,90", "a,crack,300,0,400,9", "a,bus,1,1,9,9", "b,crack,1,1,9,9"]
    options = ReadingOptions(parse_class_map(["trash_bag=Garbage", "bus="]))
    with caplog.at_level(logging.INFO):
        (photo,) = read_labelled_photos(write(tmp_path, {"a.csv": CSV + "\n".join(rows)}), options)
    assert photo.labels == ("garbage",)
    assert photo.labelled_classes == {"garbage", "crack"}
    np.testing.assert_allclose(photo.boxes, [[0.75, 0.5, 1, 0.9]])
    assert "1 boxes that are empty or off the photo, 1 missing photos" in caplog.text


YOLO_LINE = "0 .35 .35 .5 .5"
NO_BOX = {**COCO["annotations"][0], "bbox": []}


@pytest.mark.parametrize(
    ("files", "count"),
    [
        ({"Classes.TXT": "pothole", "Labels/A.TXT": YOLO_LINE, "Labels/z.txt": ""}, "without a ph"),
        ({"args.yaml": "lr: 1", "d.yaml": "names: [pothole]", "labels/a.txt": YOLO_LINE}, "label"),
        ({"a.XML": VOC, "b.xml": ""}, "1 empty label files, 1 photos without labels"),
        ({"a.json": json.dumps(COCO), "val.json": "\n"}, "1 empty label files"),
        ({"a.json": json.dumps({**COCO, "annotations": [NO_BOX, *COCO["annotations"]]})}, "empty"),
        ({"a.csv": CSV + "a,pothole,20,10,120,60\nb,,1,1,9,9"}, "a box that has no class"),
    ],
)
def test_an_untidy_set_is_read_and_what_is_left_out_is_counted(tmp_path, caplog, files, count):
    paths = write(tmp_path, files)
    Image.new("RGB", (9, 9)).save(next(tmp_path.rglob("a.[jJ][pP]*")).with_name("b.PNG"))
    with caplog.at_level(logging.INFO):
        (photo,) = [one for one in read_labelled_photos(paths) if one.present]
    np.testing.assert_allclose(photo.boxes, [[0.1, 0.1, 0.6, 0.6]], atol=1e-6)
    assert count in caplog.text


def test_folders_are_categories(tmp_path):
    for shade, name in enumerate(["Train/Fallen_Tree/a.png", "test/clean/b.png"]):
        (tmp_path / name).parent.mkdir(parents=True)
        Image.new("L", (8, 8), shade).save(tmp_path / name)
    tree, clean = read_labelled_photos([tmp_path])
    assert (clean.present, tree.present, tree.labels) == (set(), {"fallen tree"}, ())
    assert clean.labelled_classes == {"fallen tree"}


def test_the_shared_sets_have_their_documented_boxes(shared):
    photos = read_labelled_photos([shared / "data/civic/issues"])
    counts = collections.Counter((one.source, label) for one in photos for label in one.labels)
    assert len(photos) == 437 + 231 + 79 + 280 + 160 + 440
    assert counts["pothole_yolo", "pothole"] == 1107
    assert counts["garbage_yolo", "garbage"] == 297 + 303
    assert counts["manhole_voc", "manhole"] == 52
    assert counts["crack_coco", "crack"] == 810
    assert counts["graffiti_yolo", "graffiti"] == 390


def test_the_papers_release_matches_its_table_1(shared):
    options = ReadingOptions(without_photos=True)
    photos = read_labelled_photos([shared / "data/civic/paper"], options)
    counts = collections.Counter(label for photo in photos for label in photo.labels)
    assert [counts[name] for name in ("garbage", "pothole", "manhole")] == [831, 677, 419]

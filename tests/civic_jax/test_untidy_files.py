import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from civic_jax.annotations.reading import read_labelled_photos
from civic_jax.photos.finding import find_photos
from civic_jax.triples.complaints import read_complaints
from streetgraph.errors import UserError

HEADER = "file;label;xmin;ymin;xmax;ymax\n"


@pytest.fixture
def read_set(tmp_path):
    """The records of label files that lie beside one photo of 2000 × 1000."""

    def read(files):
        (tmp_path / "pictures").mkdir()
        Image.new("L", (2000, 1000)).save(tmp_path / "pictures/a.jpg")
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text, encoding="utf-8")
        return read_labelled_photos([tmp_path])

    return read


@pytest.mark.parametrize(
    "box",
    [
        "200.0;100;1,100;500",
        "200,0;100;1.100;500",
        "200;100;1,100.00;500",
        "200;100;1.100,00;500",
        "200;100;1\u202f100;500",
        "200;100;1'100.0;500",
        "0,1;0,1;0,55;0,5",
    ],
)
def test_numbers_as_spreadsheets_show_them(read_set, box):
    (photo,) = read_set({"a.csv": f"{HEADER}a.jpg;crack;{box}"})
    np.testing.assert_allclose(photo.boxes, [[0.1, 0.1, 0.55, 0.5]], atol=1e-6)


def test_fractions_may_overhang_the_photo(read_set):
    (photo,) = read_set({"a.csv": f"{HEADER}a.jpg;crack;0.5;0.5;1.002;1.000"})
    np.testing.assert_allclose(photo.boxes, [[0.5, 0.5, 1, 1]])


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.csv": f"{HEADER}a;crack;1;1;9;9\na;crack;0;9;1,100;500"}, "line 3 has 1,100"),
        ({"a.csv": f"{HEADER}a;crack;0;9;1.100;500"}, "line 2 has 1.100"),
        ({"a.csv": 'file,label,bbox\na.jpg,crack,"[1, 2, 3, 4]"'}, "name them"),
        ({"a.xml": '<annotations><image name="a.jpg"/></annotations>'}, "<annotations>"),
    ],
)
def test_what_could_be_misread_is_refused(read_set, files, message):
    with pytest.raises(UserError, match=message):
        read_set(files)


def test_yolo_folders_may_have_any_names(read_set):
    (photo,) = read_set({"data.yaml": "names: crack", "boxes/a.txt": "0 .5 .5 .2 .2"})
    assert photo.labels == ("crack",)


def test_linked_folders_are_followed_but_not_in_circles(tmp_path):
    for folder in ("set", "disk"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "a.JPG").touch()
    (tmp_path / "set/more").symlink_to("../disk")
    (tmp_path / "disk/back").symlink_to("../set")
    assert find_photos([tmp_path / "set"]) == [tmp_path / "set/a.JPG", tmp_path / "set/more/a.JPG"]


def test_every_sheet_of_complaints_is_read(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        for month in ("May", "June"):
            pd.DataFrame({"id": [1], "text": [month]}).to_excel(book, sheet_name=month, index=False)
    assert [one[:2] for one in read_complaints(tmp_path / "a.xlsx")] == [
        ("2 of sheet May", "May"),
        ("2 of sheet June", "June"),
    ]


def test_a_complaint_outlives_its_missing_photo(tmp_path, caplog):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.jpg").touch()
    rows = [{"text": "A hole", "photo": name} for name in ("in\\a.jpg", "gone.jpg", "")]
    (tmp_path / "a.json").write_text(json.dumps(rows))
    photos = [one.photo for one in read_complaints(tmp_path / "a.json")]
    assert photos == [(tmp_path / "in/a.jpg").resolve(), None, None]
    assert "1 photos are not on disk" in caplog.text

import csv

import numpy as np
import pytest
from PIL import Image

from civic_jax.annotations.records import LabelledPhoto
from civic_jax.photos.reading import jpeg_bytes
from civic_jax.relations.ratings import score_sheets, write_sheet
from civic_jax.relations.scene import Relation, Scene
from streetgraph.errors import UserError


@pytest.fixture
def sheet(tmp_path):
    """Two relations of one photo, one of another, and a photo with none."""
    content = jpeg_bytes(Image.new("RGB", (40, 30)))
    boxes = np.array([[5, 5, 10, 10], [0, 0, 40, 30], [20, 0, 30, 9]])
    scene = Scene(("<b>", "street", "car"), boxes, np.ones(3), np.arange(3) == 0)
    relations = [Relation(0, "on", 1, 0.9), Relation(0, "near", 2, 0.5)]
    photos = [LabelledPhoto(x, "", content, (), boxes[:0], set(), set()) for x in ("=a", "b", "c")]
    cases = zip(photos, [scene] * 3, [relations, relations[:1], []], strict=True)
    write_sheet(tmp_path / "sheet.csv", cases)
    return tmp_path / "sheet.csv"


def rows_of(sheet):
    return list(csv.DictReader(sheet.read_text("utf-8-sig").splitlines()))


def filled(sheet, name, *answers, keep=slice(None), delimiter=","):
    rows = rows_of(sheet)
    for row, answer in zip(rows, answers, strict=False):
        row["relevant"], _, row["box_rating"] = answer.partition(" ")
    with sheet.with_name(name).open("w", newline="") as stream:
        writer = csv.DictWriter(stream, list(rows[0]), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows[keep])
    return sheet.with_name(name)


def test_the_sheet_has_pictures_keeps_text_as_text_and_is_never_written_over(sheet):
    first, *_, last = rows_of(sheet)
    assert (first["photo"], first["relation"], last["rank"]) == ("'=a", "<b> on street", "0")
    drawn = (sheet.parent / first["picture"]).read_text()
    assert "&lt;b&gt;" in drawn and "<b>" not in drawn and ">car<" not in drawn
    with pytest.raises(UserError, match="may hold ratings"):
        write_sheet(sheet, [])


def test_majority_vote_and_the_box_threshold_by_hand(sheet):
    raters = [
        filled(sheet, "1.csv", "yes 9", "yes 3", "Yes 4,5", delimiter=";"),
        filled(sheet, "2.csv", "no", "y 7", "yes 5"),
        filled(sheet, "3.csv", "no", "no", "yes 5", keep=slice(None, None, -1)),
    ]
    scores = score_sheets(raters)
    assert (scores["photos"], scores["raters"]) == (3, 3)
    assert list(scores["cgcls"].values()) == pytest.approx(
        [1 / 3, 2 / 9, 2 / 15, 1 / 3, 2 / 3, 2 / 3]
    )
    assert list(scores["cggen"].values()) == pytest.approx([0, 1 / 9, 1 / 15, 0, 1 / 3, 1 / 3])
    # A tie is no majority.
    assert score_sheets(raters[:2])["cgcls"]["precision_at_1"] == 1 / 3


@pytest.mark.parametrize(
    ("answers", "keep", "message"),
    [
        (("no", "no"), slice(None), "line 4 has '' under relevant"),
        (("yes", "no", "no"), slice(None), "line 2 has '' under box_rating"),
        (("yes 11", "no", "no"), slice(None), "from 0 to 10"),
        (("no", "no", "no"), slice(1, None), "differ at '=a, rank 1"),
    ],
)
def test_an_unfinished_sheet_is_refused(sheet, answers, keep, message):
    sheets = [filled(sheet, "1.csv", *["no"] * 3), filled(sheet, "2.csv", *answers, keep=keep)]
    with pytest.raises(UserError, match=message):
        score_sheets(sheets)

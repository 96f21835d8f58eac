"""The commands from end to end, on the shipped weights and the real towers."""

import json
import subprocess
import sys

import jax
import numpy as np
import pytest
import skimage.data
from PIL import ExifTags, Image, ImageDraw

import civic_jax
from civic_cli.main import main
from civic_jax.boxes import iou
from civic_jax.checkpoints import load_models


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


def test_describe_goes_on_past_a_broken_file_and_needs_no_pytorch(tmp_path):
    photos = tmp_path / "photos"
    photos.mkdir()
    Image.new("L", (300, 200), 255).save(photos / "blank.png")
    (photos / "broken.jpg").write_text("not a photo")
    Image.fromarray(skimage.data.coffee()).save(photos / "indoors.webp")
    program = (
        "import sys; sys.modules.update(torch=None, transformers=None, tensorflow=None);"
        "from civic_cli.main import main; sys.exit(main())"
    )
    arguments = ["describe", "photos", "--output=graphs.jsonl", "--report=report.html"]
    subprocess.run([sys.executable, "-c", program, *arguments], cwd=tmp_path, check=True)
    blank, broken, indoors = lines((tmp_path / "graphs.jsonl").read_text())
    assert broken.keys() == {"file", "error"}
    assert (blank["width"], blank["height"], blank["needs_review"]) == (300, 200, False)
    for graph in (blank, indoors):
        assert (graph["category"], graph["relations"]) == (None, [])
        assert "none of the known issues" in graph["description"]
    assert {x.name for x in tmp_path.iterdir()} == {"photos", "graphs.jsonl", "report.html"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["describe", "missing.jpg"], "does not exist"),
        (["describe", "a.jpg", "--output=a.jpg"], "also an input"),
        (["describe", "a.jpg", "--output=a.xls"], ".geojson"),
        (["describe", "a.jpg", "--checkpoint=a.jpg"], "not a Streetgraph weights file"),
        (["prepare", ".", "--data_dir=data"], "holds no labels"),
        (["train", "--data_dir=data", "--workdir=run"], "civic prepare"),
        (["evaluate"], "--data_dir"),
    ],
)
def test_a_mistake_gets_one_line(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.jpg").write_text("kept")
    assert main(arguments) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert (tmp_path / "a.jpg").read_text() == "kept"


def test_a_real_pothole_is_described_however_the_camera_was_held(shared, tmp_path):
    file = shared / "data/civic/issues/pothole_yolo/valid/images/img-485.jpg"
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.open(file).transpose(Image.Transpose.ROTATE_90).save(tmp_path / "turned.jpg", exif=exif)
    for graph in civic_jax.describe([file, tmp_path / "turned.jpg"]):
        assert graph["category"] == graph["objects"][graph["relations"][0]["subject"]]["label"]
        assert graph["description"].startswith("A pothole ")
        assert iou(np.array(graph["objects"][0]["box"]), np.array([144, 172, 531, 299])) > 0.5


def ground(random, cone):
    image = Image.fromarray(random.integers(70, 150, (24, 32, 1), np.uint8).repeat(3, 2))
    image, (x, y) = image.resize((320, 240)), random.integers(50, 170, 2)
    if cone:
        ImageDraw.Draw(image).polygon([x, y - 45, x - 30, y + 45, x + 30, y + 45], "orangered")
    return image


def test_a_class_is_added_from_folders_and_the_others_are_kept(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    for folder in ("Traffic_Cone", "clean"):
        (tmp_path / "mine" / folder).mkdir(parents=True)
        for index in range(7):
            ground(random, folder != "clean").save(f"mine/{folder}/{index}.jpg")
    assert main(["prepare", "mine", "--data_dir=data"]) == 0
    assert main(["train", "--data_dir=data", "--workdir=run", "--steps=60", "--batch_size=4"]) == 0
    capsys.readouterr()
    assert main(["evaluate", "--data_dir=data", "--checkpoint=run", "--json"]) == 0
    (scores,) = lines(capsys.readouterr().out)
    assert (scores["right_first"], scores["clean"]["flagged"]) == (1, 0)

    (graph,) = civic_jax.describe(ground(random, cone=True), checkpoints=["run"])
    assert (graph["category"], graph["description"]) == ("traffic cone", "Traffic cone.")
    before, after = (load_models(chosen).detector for chosen in ([], ["run"]))
    np.testing.assert_equal(after.params["0"], before.params["0"])

    tuning = ["--finetune", "--checkpoint=run", "--steps=3", "--batch_size=4"]
    assert main(["train", "--data_dir=data", "--workdir=tuned", *tuning]) == 0
    tuned = load_models(["tuned"]).detector
    moves = jax.tree.map(lambda old, new: np.abs(new - old).max(), after.params, tuned.params)
    assert max(jax.tree.leaves(moves["0"])) == 0 < max(jax.tree.leaves(moves["1"])) < 0.01
    assert tuned.spec.config["calibration"] == after.spec.config["calibration"]

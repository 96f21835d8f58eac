"""The civic paper's models and its own route, from end to end on drawn photos."""

import dataclasses
import functools
import http.server
import itertools
import json
import threading
import zipfile

import numpy as np
import pytest
from PIL import Image, ImageDraw

from civic_cli.main import main
from civic_issues.loading import load_scene_graphs
from civic_jax.backbones.cache import FeatureCache
from civic_jax.backbones.features import Towers
from civic_jax.boxes import iou
from civic_jax.evaluation.scene_graphs import score_scene_graphs
from civic_jax.relations.model import RelationModel
from streetgraph.weights import load_weights

COLOURS = {"pothole": "red", "garbage": "yellow", "car": "blue", "tree": "green"}
SMALL = ["--vgg16_size=96", "--region_channels=16", "--region_width=32"]


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def civic(capsys, small_vgg):
    """Runs a command that must succeed, and gives what it printed."""

    def run(command, *arguments):
        capsys.readouterr()
        towers = [] if command == "prepare" else [f"--vgg16={small_vgg}"]
        status, (printed, logged) = main([command, *towers, *arguments]), capsys.readouterr()
        assert status == 0, logged
        return printed

    return run


def draw(rng, file, shapes):
    """Rectangles on a blotchy ground, which keeps the photos from being look-alikes."""
    image = (
        Image.fromarray(rng.integers(105, 135, (8, 8), np.uint8)).resize((96, 96)).convert("RGB")
    )
    for colour, box in shapes:
        ImageDraw.Draw(image).rectangle(box, colour)
    file.parent.mkdir(parents=True, exist_ok=True)
    image.save(file, "JPEG", quality=95)


def somewhere(rng):
    start = rng.integers(0, 50, 2)
    return [*start.tolist(), *(start + rng.integers(32, 46, 2)).tolist()]


def write_release(rng, photos, labels, count):
    """Potholes and garbage in the format of the paper's release, whose frame is 1024 wide."""
    categories = {1: "__background__", 152: "crack", 154: "garbage", 155: "pothole"}
    images, annotations = [], []
    for index in range(count):
        category, box, name = 154 + index % 2, somewhere(rng), f"new_images/{index}.jpg"
        draw(rng, photos / name, [(COLOURS[categories[category]], box)])
        bbox = np.array([*box[:2], box[2] - box[0], box[3] - box[1]]) * 1024 / 96
        images.append({"id": index, "file_name": name, "width": 96, "height": 96})
        annotations.append({"image_id": index, "category_id": category, "bbox": bbox.tolist()})
    listed = [{"id": number, "name": name} for number, name in categories.items()]
    content = {"images": images, "annotations": annotations, "categories": listed}
    (labels / "new_images_coco.json").write_text(json.dumps(content))


def genome(rng, photos, count):
    """Two boxes whose colours give their classes. A band between them gives the predicate."""
    records = []
    for index in range(count):
        names, predicate = (
            rng.choice(["car", "tree"], 2).tolist(),
            str(rng.choice(["near", "behind"])),
        )
        top = int(rng.integers(0, 60))
        boxes = [[left, top, left + 22, top + 34] for left in (0, 73)]
        band = ({"near": "magenta", "behind": "cyan"}[predicate], [36, top, 59, top + 34])
        draw(
            rng, photos / f"{index}.jpg", [*zip(map(COLOURS.get, names), boxes, strict=True), band]
        )
        ends = [
            {"object_id": end, "name": names[end], "x": boxes[end][0], "y": top, "w": 22, "h": 34}
            for end in (0, 1)
        ]
        relation = {"subject": ends[0], "predicate": predicate, "object": ends[1]}
        records.append({"image_id": index, "relationships": [relation], "objects": ends})
    return json.dumps(records)


def test_faster_rcnn_learns_and_describes(civic, tmp_path):
    rng = np.random.default_rng(0)
    write_release(rng, tmp_path / "set", tmp_path / "set", 60)
    civic("prepare", "set", "--data_dir=data")
    options = ["--context=none", "--steps=500", "--learning_rate=0.01", "--proposals=32", *SMALL]
    civic("train", "--model=faster_rcnn", "--data_dir=data", "--workdir=run", *options)
    assert (
        json.loads(civic("evaluate", "--data_dir=data", "--checkpoint=run", "--json"))["ap50"] > 0.9
    )
    draw(rng, tmp_path / "new.jpg", [("red", [28, 40, 68, 78])])
    graph = json.loads(civic("describe", "new.jpg", "--checkpoint=run"))
    assert graph["category"] == "pothole"
    assert iou(np.array(graph["objects"][0]["box"]), np.array([28, 40, 68, 78])) > 0.5


def test_the_classifier_learns_categories_from_a_table(civic, tmp_path):
    rng, rows = np.random.default_rng(0), ["file;category"]
    for index, name in enumerate(["pothole", "garbage"] * 20):
        draw(rng, tmp_path / f"set/{index}.jpg", [(COLOURS[name], [30, 30, 66, 66])])
        rows.append(f"{index}.jpg;{name}")
    (tmp_path / "set/labels.csv").write_text("\n".join(rows))
    civic("prepare", "set/labels.csv", "--data_dir=data")
    options = ["--steps=300", "--learning_rate=0.05", "--vgg16_size=96"]
    civic("train", "--model=classifier", "--data_dir=data", "--workdir=run", *options)
    scores = json.loads(civic("evaluate", "--data_dir=data", "--checkpoint=run", "--json"))
    assert scores["photos"] == 8 and scores["f1"] > 0.85


def test_only_pixels_solve_a_task_whose_boxes_say_nothing(civic, small_vgg, tmp_path):
    (tmp_path / "relationships.json").write_text(
        genome(np.random.default_rng(0), tmp_path / "photos", 300)
    )
    civic("prepare", "relationships.json", "--photos=photos", "--data_dir=data")
    options = ["--decoder", "--steps=200", "--batch_size=8", "--learning_rate=0.01", *SMALL]
    options += ["--model=motifnet", "--data_dir=data", "--context_width=16", "--pair_width=16"]
    scores = json.loads(civic("train", *options, "--visual", "--workdir=run"))
    model = RelationModel.from_weights(load_weights("run"))
    cache = FeatureCache("data/features", model.config.regions.trunk, Towers(vgg16=str(small_vgg)))
    graphs = load_scene_graphs("data", None, "test", cache)

    def recall(graphs):
        scores = score_scene_graphs(model, graphs)
        return [
            scores[x]["constrained"]["recall_at_20"] for x in ("predcls", "sgcls_without_detector")
        ]

    swapped = [dataclasses.replace(x, look=y.look) for x, y in itertools.pairwise(graphs)]
    assert scores["frequency_table"] < 0.7 and min(recall(graphs)) > 0.9
    # With another photo's pixels, chance is a half for PredCls and an eighth for SGCls.
    assert np.less(recall(swapped), [0.7, 0.35]).all()


@pytest.fixture
def mirror(tmp_path):
    """Serves the folder `served` on loopback."""
    (tmp_path / "served").mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"--mirror=http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_the_papers_own_route_on_miniatures(civic, mirror, tmp_path):
    pytest.importorskip("en_core_web_sm")
    pytest.importorskip("sklearn")
    rng = np.random.default_rng(0)
    write_release(rng, tmp_path / "photos", tmp_path / "served", 40)
    graphs = genome(rng, tmp_path / "genome/VG_100K", 60)
    (tmp_path / "genome/VG_100K/0.jpg").write_bytes(b"")
    for name in ("relationships.json", "objects.json"):
        with zipfile.ZipFile(tmp_path / f"served/{name}.zip", "w") as archive:
            archive.writestr(name, graphs)
    rows = ["description,photo", "There is a pothole on the building.,"]
    for index, name in enumerate(["pothole", "garbage"] * 10):
        top = int(rng.integers(50, 58))
        shapes = [("blue", [0, 5, 22, 39]), ("green", [73, 5, 95, 39])]
        draw(
            rng, tmp_path / f"sent/{index}.jpg", [*shapes, (COLOURS[name], [30, top, 68, top + 36])]
        )
        rows.append(f"I saw some {name} near the tree. A car is behind the tree.,sent/{index}.jpg")
    (tmp_path / "complaints.csv").write_text("\n".join(rows))
    route = ["--visual_genome=genome", "--dataset1=photos", "--complaints=complaints.csv", mirror]

    review = tmp_path / civic("reproduce", *route, "--review").strip()
    assert "pothole,on,building,1,drop" in review.read_text("utf-8")
    review.write_text(review.read_text("utf-8") + "garbage,near,car,,add,\n", "utf-8")
    small = [
        "--seeds=0",
        "--rounds=1",
        "--discriminator_width=8",
        "--batch_size=8",
        "--epochs=1",
        "--",
    ]
    small += [*SMALL, "--steps=120", "--optimizer=adamw", "--learning_rate=0.01", "--batch_size=8"]
    small += ["--proposals=32", "--context_width=8", "--pair_width=8"]
    printed = civic("reproduce", *route, *small)

    run = tmp_path / "runs/civic_paper"
    for file in ("civic_photos/table3.md", "civic_photos/table9.md", "table7.md"):
        assert (run / file).read_text() in printed + "\n"
    assert "| MotifNet wd | sggen |" in printed and "All pairs, in 2 test photos" in printed
    assert Image.open(run / "civic_photos/figure5.png").width > 500
    scores = json.loads((run / "civic_photos/scores.json").read_text())["0"]["settings"]
    assert scores["boost"]["unseen"]["recall_at_20"] > 0
    (final,) = run.glob("civic_photos/seed-0/adapted-*/wd_adv")
    model = RelationModel.from_weights(load_weights(final))
    assert (len(model.config.classes), len(model.config.predicates)) == (1 + 19, 1 + 32)
    assert ("garbage", "near", "car") in model.relations
    checkpoints = [f"--checkpoint={run / 'detector'}", f"--checkpoint={final}"]
    assert json.loads(civic("describe", "sent/0.jpg", *checkpoints))["relations"]


def test_a_failed_download_names_the_way_round(mirror, tmp_path, capsys):
    (tmp_path / "photos/road").mkdir(parents=True)
    assert main(["reproduce", "--visual_genome=photos", "--dataset1=photos", mirror]) == 1
    assert "put road_coco.json in photos" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["reproduce", "--visual_genome=."], "both --visual_genome and --dataset1"),
        (["reproduce", "--complaints=a.csv"], "goes with --visual_genome"),
        (["reproduce", "--seeds=one"], "whole numbers"),
        (["reproduce", "--", "--seed=4"], "is chosen by"),
        (["reproduce"], "civic prepare"),
        (["evaluate", ".", "--rating_sheet=a.csv"], "may hold ratings"),
        (["evaluate", "--ratings=a.csv"], "is no rating sheet"),
    ],
)
def test_a_mistake_gets_its_cause_and_writes_nothing(tmp_path, capsys, arguments, message):
    (tmp_path / "a.csv").write_text("kept,too\n1,2\n")
    assert main(arguments) == 1
    assert message in capsys.readouterr().err
    assert [file.name for file in tmp_path.iterdir()] == ["a.csv"]

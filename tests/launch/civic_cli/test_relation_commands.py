import json
import shutil

import numpy as np
import pytest

from civic_cli.main import main
from civic_issues.loading import load_labelled_photos
from civic_jax.relations.model import SHIPPED_WEIGHTS
from civic_jax.relations.predictor import RelationPredictor
from civic_jax.relations.scene import Scene
from streetgraph.weights import load_weights


def first_triple(workdir, issue, context):
    boxes = np.array([[40, 60, 60, 80], [0, 50, 100, 100]])
    scene = Scene((issue, context), boxes, np.ones(2), np.array([True, False]))
    (relations,) = RelationPredictor(load_weights(workdir))([scene])
    return f"{issue} {relations[0].predicate} {context}" if relations else None


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_new_class_gets_its_relations_from_complaints(tmp_path, capsys):
    pytest.importorskip("en_core_web_sm")
    (tmp_path / "reports.csv").write_text(
        "id;Notes\n1;Someone left a mattress on the sidewalk.\n2;Thank you!\n"
    )
    mining = ["triples", "reports.csv", "--column=Notes", "--classes=Mattress"]
    assert main([*mining, "--output=triples.jsonl"]) == 0
    assert "from 1 of 2 complaints" in capsys.readouterr().out
    assert main(["adapt", "--triples=triples.jsonl", "--workdir=run"]) == 0
    assert first_triple("run", "mattress", "sidewalk") == "mattress on sidewalk"
    assert first_triple("run", "graffiti", "wall") == "graffiti on wall"
    split = json.loads((tmp_path / "run/relation_set.json").read_text())
    assert "mattress on sidewalk" in split["unseen"] and "car on street" in split["seen"]


def test_scene_graphs_to_a_model_that_relates_an_issue(tmp_path, capsys):
    bag = {"object_id": 1, "name": "bag", "x": 4, "y": 6, "w": 2, "h": 2}
    road = {"object_id": 2, "name": "road", "x": 0, "y": 5, "w": 10, "h": 5}
    relations = [{"subject": bag, "predicate": "on", "object": road}]
    graphs = [{"image_id": number, "relationships": relations} for number in range(40)]
    (tmp_path / "relationships.json").write_text(json.dumps(graphs))
    (tmp_path / "triples.csv").write_text("subject,predicate,object\ngarbage,on,street\n")
    assert main(["prepare", "relationships.json", "--data_dir=data"]) == 0
    small = ["--steps=3", "--batch_size=4", "--context_width=4", "--pair_width=4"]
    assert main(["train", "--model=motifnet", "--data_dir=data", "--workdir=source", *small]) == 0
    assert json.loads(capsys.readouterr().out.splitlines()[-1])["accuracy"] == 1
    assert main(["adapt", "--checkpoint=source", "--triples=triples.csv", "--workdir=run"]) == 0
    assert first_triple("run", "garbage", "street") == "garbage on street"
    assert first_triple("run", "pothole", "street") is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["triples", "a.jsonl", "--output=a.jsonl"], "also an input"),
        (["triples", "a.csv", "--output=b.jsonl"], "--column"),
        (["triples", "missing.csv", "--output=b.jsonl"], "missing.csv"),
        (["adapt", "--workdir=run"], "give --triples"),
        (["adapt", "--triples=a.csv", "--workdir=run"], "no usable triple"),
        (["adapt", "--triples=a.csv", "--workdir=used"], "already holds a model"),
        (["adapt", "--data_dir=data", "--stages=magic", "--workdir=run"], "--stages takes"),
    ],
)
def test_a_mistake_gets_its_cause_and_writes_nothing(tmp_path, capsys, arguments, message):
    (tmp_path / "a.jsonl").write_text('{"description": "A hole"}\n')
    (tmp_path / "a.csv").write_text("subject,predicate,object\npothole,on,building\n")
    (tmp_path / "used/checkpoints").mkdir(parents=True)
    before = set(tmp_path.rglob("*"))
    assert main(arguments) == 1
    assert message in capsys.readouterr().err
    assert set(tmp_path.rglob("*")) == before


def test_adapting_on_real_photos_then_scoring_relations(tmp_path, capsys, shared):
    source = shared / "data/civic/issues/pothole_yolo/train/images"
    (tmp_path / "photos/pothole").mkdir(parents=True)
    for photo in sorted(source.iterdir())[:5]:
        shutil.copy(photo, tmp_path / "photos/pothole")
    assert main(["prepare", "photos", "--data_dir=data"]) == 0
    assert main(["adapt", "--data_dir=data", "--stages=finetune", "--workdir=run"]) == 0
    before, after = (load_weights(x).params["w_r"]["kernel"] for x in (SHIPPED_WEIGHTS, "run"))
    assert not np.array_equal(before, after)

    rows = [
        f"{photo.name},pothole,{predicate},street,0,0,1,1\n"
        for photo in load_labelled_photos("data", None, "train")
        for predicate in ("in", "on")
    ]
    header = "photo,subject,predicate,object,left,top,right,bottom\n"
    (tmp_path / "labels.csv").write_text(header + "".join(rows))
    scoring = ["--split=train", "--relation_labels=labels.csv", "--json"]
    assert main(["evaluate", "--data_dir=data", *scoring]) == 0
    scores = json.loads(capsys.readouterr().out.splitlines()[-1])["relations"]
    assert scores["photos"] == len(rows) / 2 and scores["model"]["cgcls_at_1"] > 0.5

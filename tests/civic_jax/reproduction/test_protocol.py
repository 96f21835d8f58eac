import collections

import numpy as np
import pytest
from PIL import Image

from civic_jax.benchmark import random_scene_graphs
from civic_jax.relations.labelled import config_for
from civic_jax.reproduction.experiments import hidden_pairs, split_complaints
from civic_jax.reproduction.review import propose_review, read_review
from civic_jax.reproduction.settings import Outcome
from civic_jax.reproduction.tables import table_3
from civic_jax.triples.files import TripleRecord
from civic_jax.vocabulary import Triple
from streetgraph.errors import UserError


def test_hidden_pairs_depend_on_the_seed_and_on_no_test_image():
    graphs = random_scene_graphs(60)
    splits = {"train": graphs[:40], "validation": graphs[40:50], "test": graphs[50:]}
    config = config_for(graphs)
    first, second = (hidden_pairs(config, splits, seed) for seed in (0, 1))
    other_test = hidden_pairs(config, {**splits, "test": graphs[:5]}, 0)
    assert first.hidden == other_test.hidden != second.hidden
    assert first.relations == other_test.relations and len(first.relations) == 150
    assert first.hidden == {pair[::-1] for pair in first.hidden}
    pairs = {frozenset((one.subject, one.object)) for one in first.relations}
    assert len(set(map(frozenset, first.hidden))) == round(len(pairs) * 50 / 130)


def test_a_tenth_of_the_photos_are_for_testing(tmp_path):
    rng, records = np.random.default_rng(0), [TripleRecord((), "no photo")] * 9
    for index in range(30):
        Image.fromarray(rng.integers(256, size=(16, 16), dtype=np.uint8)).save(
            tmp_path / f"{index}.png"
        )
        records.append(TripleRecord((), "", tmp_path / f"{index}.png"))
    splits = split_complaints(records)
    assert [len(x) for x in splits.values()] == [33, 3, 3] and all(x.photo for x in splits["test"])
    # Every photo has a twin, which must not be tested on if the other is trained on.
    twins = split_complaints(records + records)
    assert not {x.photo for x in twins["test"]} & {x.photo for x in twins["train"]}


def test_the_review_drops_adds_and_follows_edits(tmp_path):
    file = tmp_path / "review.csv"
    on, near = Triple("garbage", "on", "sidewalk"), Triple("garbage", "near", "tree")
    wrong = {Triple("pothole", "on", "building"): 7, Triple("graffiti", "on", "wall"): 5}
    propose_review(file, {on: 9, near: 2, **wrong})
    assert read_review(file) == {on: 9, near: 2, ("sidewalk", "has", "garbage"): 1}
    text = file.read_text("utf-8")
    file.write_text(text + "garbage,near,tree,,Drop,\nCar,parked on,road,,add,\n", "utf-8")
    assert set(read_review(file)) == {
        on,
        ("sidewalk", "has", "garbage"),
        ("car", "parked on", "street"),
    }
    for row, message in (
        ("car,on,moon,,add", "Tables 5 and 6"),
        ("car,on,road,,maybe", "keep, add"),
    ):
        file.write_text(text + row, "utf-8")
        with pytest.raises(UserError, match=f"line 7.*{message}"):
            read_review(file)


def test_leads_are_over_the_better_control_and_over_an_equally_costly_boost():
    def scores(seen, unseen):
        firsts = {"all": (seen + unseen) / 2, "seen": seen, "unseen": unseen}
        return {
            x: collections.defaultdict(float, photos=9, recall_at_1=y) for x, y in firsts.items()
        }

    settings = collections.defaultdict(lambda: scores(0.5, 0), boost=scores(0.4, 0.2))
    settings |= {"neutral": scores(0.48, 0.1), "proportions": scores(0.44, 0.35)}
    outcome = Outcome(settings, 1.0, {0.0: settings["neutral"], 1.0: settings["boost"]})
    assert "| Ours: matched proportions | +15.0 | +4.0 | +9.5 | +20.0 |" in table_3([outcome])

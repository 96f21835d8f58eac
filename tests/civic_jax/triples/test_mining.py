import numpy as np
import pytest

from civic_jax.triples.captions import read_captions
from civic_jax.triples.embedding import PhraseEncoder
from civic_jax.triples.matching import match_classes
from civic_jax.triples.mining import mine_triples, score_mining
from civic_jax.triples.parsing import Noun

pytest.importorskip("en_core_web_sm")

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
EXPECTED = {
    "There is a deep pothole in the middle of the road.": {"pothole in street"},
    "Someone dumped rubbish in front of my house.": {"garbage in front of house"},
    "A pile of trash is lying next to the fence.": {"garbage near fence"},
    "THERE IS GRAFFITI ON THE WALL": {"graffiti on wall"},
    "There are cracks and potholes on the sidewalk.": {"crack on sidewalk", "pothole on sidewalk"},
    "The sidewalk is covered with litter.": {"garbage covering sidewalk"},
    "The wall has\N{NO-BREAK SPACE}graffiti  on it.": {"graffiti on wall"},
    "A sedan is parked on the footpath.": {"car on sidewalk"},
    "There is a pothole on the road near the tree.": {"pothole on street", "pothole near tree"},
    "There is no garbage on the street.": set(),
    "The pothole is not on the sidewalk.": set(),
    "There isn't any graffiti on the wall.": set(),
    "The trash is no longer on the sidewalk.": set(),
    "I never saw a pothole on this road.": set(),
    "There are no potholes or cracks in the road.": set(),
    "We want a city without garbage on the streets.": set(),
    "There is no trash on the street, but there is graffiti on the wall.": {"graffiti on wall"},
    "The pothole damaged my car.": set(),
    "The fence was hit by a car.": set(),
    "Children play in the park on Monday.": set(),
}


@pytest.fixture(scope="module")
def encoder():
    return PhraseEncoder(ENCODER)


def test_complaints_give_their_positional_triples_and_denials_none(encoder):
    mined = mine_triples(list(EXPECTED), encoder)
    found = [{" ".join(triple) for triple in triples} for triples in mined]
    assert dict(zip(EXPECTED, found, strict=True)) == EXPECTED


def test_a_users_class_is_found_by_its_name_and_by_similar_nouns(encoder):
    texts = ["Someone left a couch on the sidewalk.", "There is a sofa in the road."]
    mined = mine_triples(texts, encoder, ["couch"])
    assert mined == [(("couch", "on", "sidewalk"),), (("couch", "in", "street"),)]


def test_a_noun_needs_a_similarity_above_the_papers_threshold():
    def encoder(phrases):
        to_wall = {"wall": 1.0, "just above": 0.41, "just below": 0.39}
        return np.array([[to_wall.get(phrase, 0.0)] for phrase in phrases])

    nouns = [Noun("just above"), Noun("just below")]
    assert match_classes(nouns, encoder) == {nouns[0]: "wall"}


def test_embeddings_match_transformers(encoder):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    phrases = ["pothole", "open manhole cover", "st"]
    batch = transformers.AutoTokenizer.from_pretrained(ENCODER)(
        phrases, padding=True, return_tensors="pt"
    )
    with torch.no_grad():
        hidden = transformers.BertModel.from_pretrained(ENCODER)(**batch).last_hidden_state
    expected = torch.nn.functional.normalize((hidden * batch["attention_mask"][..., None]).sum(1))
    np.testing.assert_allclose(encoder(phrases), expected, atol=1e-4)


def test_scores_count_hits_misses_and_extras(encoder, tmp_path):
    (tmp_path / "captions.csv").write_text(
        "caption,scene_graph\n"
        'the cars are on the road,"( cars , park on , road ) , ( cars , is , red )"\n'
        'a cup on a table,"( cup , under , table ) , ( cup , next to , plate )"\n'
    )
    scores = score_mining(read_captions(tmp_path / "captions.csv"), encoder)
    assert scores["all_nouns"] == {"precision": 1 / 2, "recall": 1 / 3, "true_triples": 3}
    assert scores["civic_classes"] == {"precision": 1, "recall": 1, "true_triples": 1}


def test_real_captions_are_mined_well(encoder, shared):
    captions = read_captions(shared / "data/civic/scene_graphs/vg_captions/factual_sg.csv")
    scores = score_mining(captions[-600:], encoder)["all_nouns"]
    assert scores["precision"] > 0.78 and scores["recall"] > 0.7

from civic_jax.triples import relation_set
from civic_jax.triples.relation_set import build_relation_set
from civic_jax.vocabulary import Triple


def test_impossible_triples_are_dropped_however_frequent(caplog):
    impossible = [
        Triple("pothole", "on", "building"),
        Triple("manhole", "above", "street"),
        Triple("street", "on", "garbage"),
        Triple("mattress", "eats", "street"),
    ]
    possible = Triple("pothole", "near", "car")
    assert build_relation_set(impossible * 9 + [possible] * 2) == {possible: 2}
    assert "left out 4" in caplog.text


def test_the_cut_spares_a_rare_class(monkeypatch):
    monkeypatch.setattr(relation_set, "MOST_FREQUENT", 1)
    common, noise = Triple("garbage", "near", "car"), Triple("garbage", "under", "sign")
    rare = Triple("manhole", "near", "car")
    assert build_relation_set([common] * 99 + [noise, rare]) == {common: 99, rare: 1}


def test_an_issue_on_the_street_may_be_on_the_sidewalk_or_near_a_tree():
    relations = build_relation_set([Triple("mattress", "on", "street")] * 3)
    assert relations["mattress", "on", "street"] == 3
    assert relations["mattress", "on", "sidewalk"] == relations["mattress", "near", "tree"] == 1
    assert ("mattress", "on", "tree") not in relations


def test_addresses_do_not_put_graffiti_on_the_ground():
    street, wall = Triple("graffiti", "on", "street"), Triple("graffiti", "on", "wall")
    relations = build_relation_set([street] * 9 + [wall] * 3)
    assert relations[street] < relations[wall]

import pytest

from ggt_jax.reproduction.table import summarise, table_one


def record(model, pretraining, value):
    return {"run": {"model": model, "pretraining": pretraining}, "scores": {"streetmover": value}}


def test_seeds_become_a_mean_and_a_sample_deviation_in_the_papers_order():
    rows = summarise(
        [
            record("skeleton", "none", 0.5),
            *(record("ggt", "none", value) for value in (0.1, 0.2, 0.6)),
            record("ggt", "denoising", 0.7),
            record("mlp", "none", 0.9),
        ]
    )
    assert [row["model"] for row in rows] == ["mlp", "ggt", "ggt", "skeleton"]
    assert rows[2]["std"]["streetmover"] == pytest.approx(0.07**0.5)
    text = table_one(rows, {"training_tiles": 4000, "test_tiles": 9, "dataset": "town"})
    assert "| ggt | none | 3 | 0.0158 |  | 0.3000 ± 0.2646 |" in text
    assert "| skeleton | none | 1 |  |  | 0.5000 |" in text

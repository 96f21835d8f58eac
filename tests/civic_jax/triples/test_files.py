import pytest

from civic_jax.triples.complaints import read_complaints
from civic_jax.triples.files import TripleRecord, read_triples, write_triples
from civic_jax.vocabulary import Triple
from streetgraph.errors import UserError


def test_complaints_keep_their_photos_and_skipped_rows_are_counted(tmp_path, caplog):
    file = tmp_path / "reports.csv"
    file.write_text("id,Description,Photo\n1,A hole,a.jpg\n2,,\n3,Trash,https://a.test/b.jpg\n")
    (tmp_path / "a.jpg").touch()
    found = [(one.text, one.photo) for one in read_complaints(file)]
    assert found == [("A hole", tmp_path / "a.jpg"), ("Trash", None)]
    assert "skipped 1 rows" in caplog.text


def test_an_unusual_column_must_be_named(tmp_path):
    file = tmp_path / "reports.csv"
    file.write_text("id;What is wrong\n1;A hole\n")
    with pytest.raises(UserError, match=r"--column \(it has id, what is wrong\)"):
        read_complaints(file)
    assert read_complaints(file, "What is wrong")[0].text == "A hole"


def test_records_come_back_as_written(tmp_path):
    records = [TripleRecord((Triple("crack", "in", "street"),), "é\n\u2028", tmp_path / "a.jpg")]
    write_triples(tmp_path / "triples.jsonl", records)
    assert read_triples(tmp_path / "triples.jsonl") == records


def test_a_typed_table_is_put_in_our_words_and_must_be_complete(tmp_path):
    file = tmp_path / "triples.csv"
    file.write_text("Subject;Predicate;Object\nOld_Mattress;Next to;Road\n")
    assert read_triples(file)[0].triples == (("old mattress", "near", "street"),)
    file.write_text("subject,predicate,object\nmattress,on,street\nmattress,,wall\n")
    with pytest.raises(UserError, match="line 3"):
        read_triples(file)

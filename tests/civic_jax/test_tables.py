import pandas as pd
import pytest

from civic_jax.tables import read_table
from streetgraph.errors import UserError

ROWS = [["1", "Trash, again; on the café's step"], ["007", "NA"]]


def read(path):
    return read_table(path, lambda names: "public text" in names)


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize("title", ["", "Export of May, 2021\n\n", "Public text\n"])
def test_separators_titles_and_blank_rows_give_the_same_cells(tmp_path, separator, title):
    body = pd.DataFrame(ROWS, columns=["ID", "Public_Text"]).to_csv(sep=separator, index=False)
    file = tmp_path / "table.csv"
    file.write_text(f"{title}{body}{separator}\n\n", encoding="utf-8-sig", newline="\r\n")
    table = read(file)
    assert list(table.columns) == ["id", "public text"]
    assert table.to_numpy().tolist() == ROWS
    assert table.index[0] == 2 + title.count("\n")


def test_json_lines_and_a_second_sheet_give_the_same_cells(tmp_path):
    frame = pd.DataFrame(ROWS, columns=["ID", "Public Text"])
    frame.to_json(tmp_path / "table.jsonl", orient="records", lines=True)
    frame.to_json(tmp_path / "table.json", orient="records", indent=2)
    with pd.ExcelWriter(tmp_path / "table.xlsx") as book:
        pd.DataFrame({"notes": ["none"]}).to_excel(book, sheet_name="About")
        frame.to_excel(book, sheet_name="Reports", startrow=2, index=False)
    for name in ("table.jsonl", "table.json", "table.xlsx"):
        assert read(tmp_path / name).to_numpy().tolist() == ROWS


def test_one_column_keeps_its_unquoted_commas(tmp_path):
    (tmp_path / "one.csv").write_text("public text\nTrash, again\n")
    assert list(read(tmp_path / "one.csv")["public text"]) == ["Trash, again"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "is empty"),
        ("a.csv", b"id,public text\n1,caf\xe9\n", "UTF-8"),
        ("a.csv", b"id,public text\n1,trash, again\n", "line 2 has more cells"),
        ("a.csv", b'id,public text\n1,"trash\n2,a hole\n', "unclosed quote"),
        ("a.jsonl", b'{"id": 1}\n[1]\n', "line 2 is not a JSON object"),
        ("a.xlsx", b"id,public text\n", "not an Excel workbook"),
    ],
)
def test_a_bad_table_gets_its_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=message):
        read(tmp_path / name)

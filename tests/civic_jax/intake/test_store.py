import sqlite3

import pytest

from civic_jax.intake.store import Store
from streetgraph.errors import UserError


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("PRAGMA user_version = 2", "schema version 2.*upgrade"),
        ("PRAGMA application_id = 0", "another program's database"),
        (None, "cannot be opened"),
    ],
)
def test_a_newer_foreign_or_damaged_store_is_left_as_it_is(tmp_path, statement, message):
    Store(file := tmp_path / "reports.sqlite")
    if statement:
        sqlite3.connect(file).execute(statement).connection.close()
    else:
        file.write_bytes(b"damaged" * 1000)
    before = file.read_bytes()
    with pytest.raises(UserError, match=message):
        Store(file)
    assert file.read_bytes() == before

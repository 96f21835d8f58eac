import pytest

from streetgraph.atomic import atomic_output, check_output
from streetgraph.errors import UserError


def test_a_failed_write_keeps_the_old_file_and_leaves_nothing(tmp_path):
    target = tmp_path / "roads.shp"
    target.write_text("old")
    with pytest.raises(OSError, match="full"), atomic_output(target) as scratch:
        scratch.write_text("half")
        scratch.with_suffix(".dbf").write_text("half")
        raise OSError("full")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("roads.shp", "old")]


def test_an_input_is_recognised_under_another_name(tmp_path):
    (tmp_path / "mask.png").write_text("x")
    (tmp_path / "link.png").symlink_to("mask.png")
    with pytest.raises(UserError, match="also an input"):
        check_output(tmp_path / "link.png", [tmp_path / "mask.png"])

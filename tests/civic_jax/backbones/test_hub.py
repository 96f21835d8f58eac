import pytest

from civic_jax.backbones import hub
from streetgraph.errors import UserError
from streetgraph.hub import model_file


def test_a_folder_serves_in_place_of_the_hub(tmp_path):
    for name in ("config.json", "model.safetensors"):
        (tmp_path / name).symlink_to(model_file(hub.DINOV2, name))
    _, tensors = hub.open_model(str(tmp_path), "dinov2")
    assert tensors("layernorm.weight").shape == (384,)
    with pytest.raises(UserError, match="type dinov2"):
        hub.open_model(str(tmp_path), "owlvit")


def test_a_folder_with_missing_or_damaged_files_is_named(tmp_path):
    with pytest.raises(UserError, match=r"has no config\.json"):
        hub.open_model(str(tmp_path), "dinov2")
    (tmp_path / "config.json").write_text('{"model_type": "dinov2"}')
    (tmp_path / "model.safetensors").write_bytes(b"half a download")
    with pytest.raises(UserError, match="damaged"):
        hub.open_model(str(tmp_path), "dinov2")


def test_no_network_names_the_way_round(monkeypatch):
    def offline(*_, **__):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    with pytest.raises(UserError, match="name a folder"):
        model_file("someone/some-model", "config.json")

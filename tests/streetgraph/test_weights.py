import numpy as np
import pytest
import safetensors.numpy

from streetgraph import weights
from streetgraph.errors import UserError
from streetgraph.weights import ModelSpec, Weights, load_by_role, load_weights, save_weights


def write(path, role="roads", value=0.1, **options):
    kernel = np.arange(6, dtype=np.float32).reshape(2, 3).T * value
    spec = ModelSpec("toy", role, {"width": 3})
    save_weights(
        path, Weights(spec, {"layer": {"kernel": kernel}}, {"stats": {"n": np.int32(4)}}), **options
    )
    return kernel


@pytest.mark.parametrize(("half", "tolerance"), [(False, 0), (True, 1e-3)])
def test_round_trip_through_a_work_directory(tmp_path, half, tolerance):
    kernel = write(tmp_path / "best.safetensors", half=half)
    loaded = load_weights(tmp_path)
    assert loaded.spec == ModelSpec("toy", "roads", {"width": 3})
    assert loaded.variables["stats"]["n"] == 4
    assert loaded.params["layer"]["kernel"].dtype == np.float32
    np.testing.assert_allclose(loaded.params["layer"]["kernel"], kernel, rtol=tolerance)


def test_damaged_foreign_missing_and_newer_files_are_named(tmp_path, monkeypatch):
    write(tmp_path / "whole")
    (tmp_path / "cut").write_bytes((tmp_path / "whole").read_bytes()[:-3])
    safetensors.numpy.save_file({"x": np.zeros(1)}, tmp_path / "foreign")
    with monkeypatch.context() as patch:
        patch.setattr(weights, "FORMAT_VERSION", 99)
        write(tmp_path / "newer")
    causes = {
        "cut": "damaged",
        "foreign": "not a Streetgraph",
        "gone": "not exist",
        "newer": "upgrade",
    }
    for name, cause in causes.items():
        with pytest.raises(UserError, match=f"{name} .*{cause}"):
            load_weights(tmp_path / name)


def test_a_checkpoint_replaces_only_its_own_role(tmp_path):
    shipped = {role: tmp_path / role for role in ("roads", "pixels")}
    kernels = {role: write(path, role) for role, path in shipped.items()}
    kernels["pixels"] = write(tmp_path / "mine", "pixels", value=7)
    for role, chosen in load_by_role([tmp_path / "mine"], shipped).items():
        np.testing.assert_array_equal(chosen.params["layer"]["kernel"], kernels[role])
    with pytest.raises(UserError, match="holds a pixels model"):
        load_by_role([tmp_path / "mine"], {"roads": shipped["roads"]})

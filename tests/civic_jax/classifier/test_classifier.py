import io

import numpy as np
import pytest
import safetensors.numpy
from PIL import Image

from civic_jax.annotations.records import LabelledPhoto
from civic_jax.backbones.cache import FeatureCache
from civic_jax.backbones.features import Towers
from civic_jax.backbones.vgg import VggConfig
from civic_jax.classifier.model import embed
from civic_jax.classifier.scores import categorised, classification_scores


def photo(content=b"photo", present=()):
    return LabelledPhoto("", "", content, (), np.zeros((0, 4)), frozenset(present), frozenset())


def test_fc7_is_that_of_pytorchs_layers(small_vgg, tmp_path):
    torch = pytest.importorskip("torch")
    pixels = np.random.default_rng(0).integers(256, size=(14, 14, 3), dtype=np.uint8)
    image, file = Image.fromarray(pixels).resize((224, 224)), io.BytesIO()
    image.save(file, "PNG")
    weights = safetensors.numpy.load_file(small_vgg / "model.safetensors")

    def layer(x, name, padding):
        kernel, bias = (torch.tensor(weights[f"{name}.{part}"]) for part in ("weight", "bias"))
        return torch.conv2d(x, kernel, bias, padding=padding).relu()

    scaled = (np.asarray(image) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    x = torch.tensor(scaled, dtype=torch.float32).permute(2, 0, 1)
    for index in range(30):
        if index in (4, 9, 16, 23):
            x = torch.max_pool2d(x, 2)
        elif f"features.{index}.bias" in weights:
            x = layer(x, f"features.{index}", 1)
    # On 14 × 14 cells, RoIAlign's samples fall on the centres.
    x = layer(layer(torch.nn.AvgPool2d(2)(x), "pre_logits.fc1", 0), "pre_logits.fc2", 0)
    cache = FeatureCache(tmp_path, VggConfig(224), Towers(vgg16=str(small_vgg)))
    assert x.max() > 0.1
    np.testing.assert_allclose(embed([photo(file.getvalue())], cache)[0], x.flatten(), atol=3e-3)


def test_scores_are_scikit_learns():
    metrics, rng = pytest.importorskip("sklearn.metrics"), np.random.default_rng(0)
    truth, answers = (rng.choice(list(x), 60).tolist() for x in ("abcd", "abce"))
    scores, names = classification_scores(truth, answers), list("abcd")
    assert scores["accuracy"] == metrics.accuracy_score(truth, answers)
    assert scores["f1"] == pytest.approx(
        metrics.f1_score(truth, answers, labels=names, average="macro")
    )
    recalls = metrics.recall_score(truth, answers, labels=names, average=None)
    assert [one["accuracy"] for one in scores["classes"].values()] == recalls.tolist()
    table = [[scores["confusion"][x].get(y, 0) for y in names] for x in names]
    assert table == metrics.confusion_matrix(truth, answers, labels=names).tolist()


def test_a_photo_needs_one_category():
    shown = [["manhole", "car"], ["street"], [], ["crack", "pothole"]]
    assert categorised([photo(present=x) for x in shown])[1] == ["manhole", "street", "none"]

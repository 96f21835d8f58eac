"""The ports against transformers, on the real pretrained weights."""

import numpy as np
import pytest
import skimage.data
from PIL import Image

from civic_jax.backbones import hub
from civic_jax.backbones.dinov2 import Dinov2
from civic_jax.backbones.owlvit import OwlVit, query_logits
from civic_jax.backbones.text import embed_texts, tokenize
from civic_jax.boxes import corners

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
TEXTS = ["a photo of a cat", "Someone's 2 café-chairs", "x"]


def pixels(size):
    return np.asarray(Image.fromarray(skimage.data.chelsea()).resize((size, size)))[None]


def normalised(size, statistics):
    mean, deviation = (getattr(transformers.image_utils, statistics + x) for x in ("MEAN", "STD"))
    return torch.tensor((pixels(size) / 255 - mean) / deviation).permute(0, 3, 1, 2).float()


@pytest.fixture(scope="module")
def reference():
    return transformers.OwlViTForObjectDetection.from_pretrained(hub.OWLVIT).eval()


@pytest.fixture(scope="module")
def texts():
    tokenizer = transformers.AutoTokenizer.from_pretrained(hub.OWLVIT)
    return tokenizer(TEXTS, padding="max_length", max_length=16, return_tensors="pt")


@pytest.fixture(scope="module")
def expected(reference, texts):
    with torch.inference_mode():
        return reference(pixel_values=normalised(768, "OPENAI_CLIP_"), **texts)


def test_tokens_match(texts):
    np.testing.assert_array_equal(tokenize(hub.OWLVIT, TEXTS, 16), texts["input_ids"])


def test_owlvit_matches_in_float32(expected):
    output = OwlVit(dtype="float32")(pixels(768))
    logits = query_logits(output.classifiers, embed_texts(hub.OWLVIT, TEXTS))
    np.testing.assert_allclose(logits, expected.logits, atol=5e-3)
    np.testing.assert_allclose(output.boxes, corners(expected.pred_boxes.numpy()), atol=1e-3)


def test_a_small_input_is_the_corner_of_the_trained_grid(reference):
    vision, side = reference.owlvit.vision_model, 10
    corner = np.arange(576).reshape(24, 24)[:side, :side].ravel()
    canvas = torch.nn.functional.pad(normalised(320, "OPENAI_CLIP_"), (0, 448, 0, 448))
    with torch.inference_mode():
        tokens = vision.embeddings(canvas)[:, [0, *(corner + 1)]]
        tokens = vision.post_layernorm(vision.encoder(vision.pre_layernorm(tokens))[0])
        features = reference.layer_norm(tokens[:, 1:] * tokens[:, :1])
        boxes = (reference.box_head(features) + reference.box_bias[corner]).sigmoid() * 24 / side
    output = OwlVit(size=320)(pixels(320))  # In bfloat16, as it is shipped.
    assert np.corrcoef(output.features.ravel(), features.ravel())[0, 1] > 0.998
    assert np.abs(output.boxes - corners(boxes.numpy())).mean() < 0.01


def test_dinov2_matches_with_resized_positions():
    reference = transformers.Dinov2Model.from_pretrained(hub.DINOV2).eval()
    with torch.inference_mode():
        states = reference(normalised(154, "IMAGENET_DEFAULT_"), output_hidden_states=True)
        expected = [reference.layernorm(states.hidden_states[8]), states.last_hidden_state]
    found = Dinov2(size=154, dtype="float32")(pixels(154), (8, 12))
    np.testing.assert_allclose(np.stack(found), np.stack(expected), atol=2e-3)

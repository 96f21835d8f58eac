"""Photos per second, JPEG to JSON: `civic describe` beside transformers' OWL-ViT in bfloat16.

usage: python benchmarks/civic_speed.py PHOTO_OR_DIR... [--photos=24] [--checkpoint=DIR]

The peer is given every advantage that needs no other model: its text queries are embedded once,
its photos are decoded in threads, and it runs at the better of two batch sizes. The two take
turns, and the medians are compared.
"""

import argparse
import functools
import itertools
import json
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
import torch
import transformers
from PIL import Image
from transformers.image_utils import OPENAI_CLIP_MEAN, OPENAI_CLIP_STD

from civic_jax import Describer
from civic_jax.backbones.features import squashed
from civic_jax.backbones.hub import OWLVIT
from civic_jax.evaluation.speed import Pipeline, photos_per_second
from civic_jax.photos.finding import find_photos
from civic_jax.vocabulary import CLASSES
from streetgraph.allocator import keep_freed_memory
from streetgraph.threads import map_in_threads


class TorchOwlVit:
    """The best box of each class."""

    def __init__(self) -> None:
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        model: Any = transformers.OwlViTForObjectDetection.from_pretrained(OWLVIT)
        self._model = model.to(self._device, torch.bfloat16).eval()
        tokenizer = transformers.AutoTokenizer.from_pretrained(OWLVIT)
        texts = tokenizer(list(CLASSES), padding=True, return_tensors="pt").to(self._device)
        with torch.inference_mode():
            towers = self._model.owlvit
            self._queries = towers.text_projection(towers.text_model(**texts)[1])[None]

    def __call__(self, files: Sequence[Path], batch_size: int) -> Iterator[dict[str, Any]]:
        photos = map_in_threads(self._pixels, files)
        while batch := list(itertools.islice(photos, batch_size)):
            with torch.inference_mode():
                grid = self._model.image_embedder(torch.stack(batch).to(self._device))[0]
                features = grid.flatten(1, 2)
                queries = self._queries.expand(len(batch), -1, -1)
                scores, best = self._model.class_predictor(features, queries)[0].sigmoid().max(1)
                boxes = self._model.box_predictor(features, grid)
            for row in range(len(batch)):
                yield {"scores": scores[row].tolist(), "boxes": boxes[row, best[row]].tolist()}

    def _pixels(self, file: Path) -> torch.Tensor:
        size = self._model.config.vision_config.image_size
        pixels = torch.from_numpy(np.array(squashed(Image.open(file).convert("RGB"), size)))
        normal = (pixels / 255 - torch.tensor(OPENAI_CLIP_MEAN)) / torch.tensor(OPENAI_CLIP_STD)
        return normal.permute(2, 0, 1).bfloat16()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+")
    parser.add_argument("--photos", type=int, default=24)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--checkpoint", action="append", default=[])
    options = parser.parse_args()
    keep_freed_memory()
    files, peer = find_photos(options.paths)[: options.photos], TorchOwlVit()
    pipelines: dict[str, Pipeline] = {
        "civic": Describer(options.checkpoint).stream,
        **{f"torch_batch_{n}": functools.partial(peer, batch_size=n) for n in (1, 4)},
    }
    for pipeline in pipelines.values():
        photos_per_second(pipeline, files[:4])
    rounds = [
        {name: photos_per_second(pipeline, files) for name, pipeline in pipelines.items()}
        for _ in range(options.rounds)
    ]
    speeds = {name: statistics.median(one[name] for one in rounds) for name in pipelines}
    ratio = speeds["civic"] / max(speed for name, speed in speeds.items() if name != "civic")
    device = jax.devices()[0].device_kind
    print(json.dumps({"photos_per_second": speeds, "ratio": ratio, "device": device}))


if __name__ == "__main__":
    main()

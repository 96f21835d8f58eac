"""Photos per second, from files to JSON."""

import json
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

Pipeline = Callable[[Sequence[Path]], Iterable[Any]]


def photos_per_second(pipeline: Pipeline, files: Sequence[Path]) -> float:
    """One pass over `files`. Warm the pipeline up first."""
    start = time.perf_counter()
    lines = [json.dumps(result) for result in pipeline(files)]
    return len(lines) / (time.perf_counter() - start)


def noise_photos(folder: Path, count: int) -> list[Path]:
    """JPEG files to time if the user names none. With no issue, they get no relations."""
    random = np.random.default_rng(0)
    files = [folder / f"{index}.jpg" for index in range(count)]
    for file in files:
        pixels = random.integers(256, size=(120, 160, 3), dtype=np.uint8)
        Image.fromarray(pixels).resize((640, 480)).save(file)
    return files

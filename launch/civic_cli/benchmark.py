"""civic benchmark [PHOTO_OR_DIR...] [--json]

Measures photos per second from files to JSON, after warming up. Without photos it makes its own.

example: civic benchmark photos/
"""

import json
import tempfile
from pathlib import Path

from absl import flags

from civic_cli import models

FLAGS = flags.FlagValues()
flags.DEFINE_integer("photos", 48, "How many to time, at most.", lower_bound=1, flag_values=FLAGS)
flags.DEFINE_bool("json", False, "Print one JSON object.", flag_values=FLAGS)
models.define_flags(FLAGS)


def run(arguments: list[str]) -> None:
    import jax

    from civic_jax import Describer
    from civic_jax.evaluation.speed import noise_photos, photos_per_second
    from civic_jax.photos.finding import find_photos

    with tempfile.TemporaryDirectory() as folder:
        files = find_photos(arguments)[: FLAGS.photos] or noise_photos(Path(folder), FLAGS.photos)
        describer = Describer(FLAGS.checkpoint, models.towers(FLAGS))
        photos_per_second(describer.stream, files[:4])
        speed = photos_per_second(describer.stream, files)
    device = jax.devices()[0].device_kind
    results = {"photos_per_second": round(speed, 2), "photos": len(files), "device": device}
    print(json.dumps(results) if FLAGS.json else f"{speed:.2f} photos a second on {device}")

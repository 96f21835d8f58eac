"""Draws a sample mask, extracts it with the shipped weights, and writes a GeoJSON and a picture.

usage: ggt demo [--output_dir=DIR]
example: ggt demo --output_dir=demo
"""

from pathlib import Path

from absl import flags

from ggt_cli import options

FLAGS = flags.FlagValues()
flags.DEFINE_string("output_dir", "demo", "Where the three files go.", flag_values=FLAGS)


def run(arguments: list[str]) -> None:
    options.refuse_arguments(arguments)

    import ggt_jax
    from ggt_jax.extraction.sample import write_sample_mask

    names = {"mask": "demo_mask.tif", "roads": "demo_roads.geojson", "picture": "demo_roads.png"}
    files = {role: Path(FLAGS.output_dir, name) for role, name in names.items()}
    write_sample_mask(files["mask"])
    network = ggt_jax.extract(files["mask"], preview=files["picture"])
    ggt_jax.write_network(network, files["roads"])
    options.print_results({**network.summary(), **files}, as_json=False)

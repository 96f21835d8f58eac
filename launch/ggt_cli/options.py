"""Flags and output that several subcommands share."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from absl import flags

from streetgraph.errors import UserError

if TYPE_CHECKING:
    from ggt_jax.tiles.tile_set import TileSet


def define_dataset(values: flags.FlagValues, required: bool = True) -> None:
    flags.DEFINE_string(
        "data_dir",
        None,
        "A folder that `ggt prepare` wrote, or an .npz that it exported.",
        required=required,
        flag_values=values,
    )
    flags.DEFINE_string(
        "dataset", None, "A dataset's name, in place of the last prepared.", flag_values=values
    )


def open_dataset(values: flags.FlagValues) -> "TileSet":
    if values.data_dir.lower().endswith(".npz"):
        from ggt_jax.tiles.tile_set import load_npz

        return load_npz(values.data_dir)
    import road_tiles

    return road_tiles.open_tiles(values.data_dir, values.dataset)


def define_checkpoint(values: flags.FlagValues) -> None:
    flags.DEFINE_multi_string(
        "checkpoint",
        [],
        "A training --workdir or a weights file, in place of the shipped model.",
        flag_values=values,
    )


def define_json(values: flags.FlagValues) -> None:
    flags.DEFINE_bool("json", False, "Print one JSON object.", flag_values=values)


def refuse_arguments(arguments: list[str]) -> None:
    if arguments:
        raise UserError(f"unexpected argument {arguments[0]!r}: this command takes only flags")


def print_results(results: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(results))
        return
    width = max(map(len, results))
    for name, value in results.items():
        print(
            f"{name:{width}}  {value:.5g}"
            if isinstance(value, float)
            else f"{name:{width}}  {value}"
        )

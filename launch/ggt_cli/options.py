"""Flags and output that several subcommands share."""

import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from absl import flags

from ggt_jax.roads.classes import ALL_CLASSES, DRIVABLE
from streetgraph.atomic import check_output, is_remote
from streetgraph.errors import UserError

if TYPE_CHECKING:
    from ggt_jax.imagery.sheets import SheetSet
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


def open_imagery(values: flags.FlagValues) -> "SheetSet":
    if values.data_dir.lower().endswith(".npz"):
        from ggt_jax.imagery.sheets import load_sheets

        return load_sheets(values.data_dir, "imagery")
    import road_imagery

    return road_imagery.open_imagery(values.data_dir, values.dataset)


def define_mask_values(values: flags.FlagValues) -> None:
    on: dict[str, Any] = {"flag_values": values}
    flags.DEFINE_bool("invert", None, "Roads are dark. --noinvert says that they are bright.", **on)
    flags.DEFINE_integer("band", None, "The band that holds the roads, from 1.", **on)
    flags.DEFINE_list("road_values", [], "The class indices that are roads.", **on)
    flags.DEFINE_bool("logits", False, "The values are log-odds.", **on)
    flags.DEFINE_float("full_scale", None, "The value of a certain road.", lower_bound=1e-6, **on)
    flags.register_validator(
        "road_values", lambda texts: all(map(str.isdecimal, texts)), "must be whole numbers", **on
    )


def mask_values(values: flags.FlagValues) -> dict[str, Any]:
    """The fields of `MaskOptions`."""
    plain = {name: getattr(values, name) for name in ("invert", "band", "logits", "full_scale")}
    return {**plain, "road_values": tuple(map(int, values.road_values))}


def define_road_choice(values: flags.FlagValues) -> None:
    flags.DEFINE_string(
        "layer", None, "The layer to read, where there are several.", flag_values=values
    )
    flags.DEFINE_list(
        "road_classes",
        list(DRIVABLE),
        f"Values of the `highway` or `fclass` column that count as roads, or `{ALL_CLASSES}`.",
        flag_values=values,
    )


def define_checkpoint(values: flags.FlagValues) -> None:
    flags.DEFINE_multi_string(
        "checkpoint",
        [],
        "A training --workdir or a weights file, in place of the shipped model.",
        flag_values=values,
    )


def define_settings(values: flags.FlagValues) -> None:
    flags.DEFINE_multi_string(
        "set", [], "A model setting as NAME=VALUE, such as blocks=4.", flag_values=values
    )


def settings(values: flags.FlagValues) -> dict[str, Any]:
    def parse(text: str) -> Any:
        try:
            return json.loads(text)
        except json.JSONDecodeError:
            return text

    return {name: parse(text) for name, _, text in (one.partition("=") for one in values.set)}


def define_json(values: flags.FlagValues) -> None:
    flags.DEFINE_bool("json", False, "Print one JSON object.", flag_values=values)


def check_archive_name(flag: str, path: str, inputs: Sequence[str]) -> None:
    if not path.lower().endswith(".npz"):
        raise UserError(f"--{flag}={path} must end in .npz")
    if not is_remote(path):
        check_output(path, inputs)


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

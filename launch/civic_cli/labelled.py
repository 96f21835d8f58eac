"""The flags that say how labelled photos are read, shared by `prepare` and `evaluate`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from absl import flags

if TYPE_CHECKING:
    from civic_jax.annotations.reading import ReadingOptions
    from civic_jax.annotations.records import LabelledPhoto


def define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_list(
        "class_map", [], "THEIRS=OURS renames a class, and THEIRS= drops it.", flag_values=values
    )
    flags.DEFINE_list(
        "photo_level",
        [],
        "Folder names of sources whose boxes are too loose: only their classes are used.",
        flag_values=values,
    )


def options(values: flags.FlagValues, without_photos: bool = False) -> "ReadingOptions":
    from civic_jax.annotations.classes import parse_class_map
    from civic_jax.annotations.reading import ReadingOptions

    return ReadingOptions(parse_class_map(values.class_map), values.photo_level, without_photos)


def read(values: flags.FlagValues, paths: Sequence[str]) -> list["LabelledPhoto"]:
    from civic_jax.annotations.reading import read_labelled_photos

    return read_labelled_photos(paths, options(values))

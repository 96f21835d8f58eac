"""Gives each scene, whole, to one split."""

import fnmatch
import hashlib
from collections.abc import Sequence

from streetgraph.errors import UserError

_HELD_OUT_SHARE = 0.1


def split_scenes(
    names: Sequence[str], validation: Sequence[str] = (), test: Sequence[str] = ()
) -> dict[str, str]:
    """Each name's split, by the first pattern it matches. With no patterns, a tenth go to each."""
    splits = dict.fromkeys(names, "train")
    for split, patterns in (("test", test), ("validation", validation)):
        for pattern in patterns:
            matches = fnmatch.filter(names, pattern.lower())
            if not matches:
                raise UserError(f"--{split}_scenes={pattern} matches no image's name: correct it")
            splits |= dict.fromkeys(matches, split)
    free = [name for name in names if splits[name] == "train"]
    free.sort(key=lambda name: hashlib.sha256(name.encode()).digest())
    count = int(_HELD_OUT_SHARE * len(names))
    if not validation:
        splits |= dict.fromkeys(free[: max(count, 1)], "validation")
        if not test:
            splits |= dict.fromkeys(free[count : 2 * count], "test")
    if "train" not in splits.values():
        raise UserError("training and validation each need an image: give more, or cut yours up")
    return splits

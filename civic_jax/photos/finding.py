"""Lists the photos that paths, folders and patterns stand for."""

import glob
import logging
import os
from collections.abc import Iterable
from pathlib import Path

from streetgraph.errors import UserError

_log = logging.getLogger(__name__)
_SUFFIXES = ("jpg", "jpeg", "jfif", "png", "webp", "heic", "heif", "bmp", "tif", "tiff")


def is_photo(file: Path) -> bool:
    return file.suffix.lower()[1:] in _SUFFIXES


def files_under(folder: Path) -> list[Path]:
    """Every file in a tree, sorted, without hidden ones. Links are followed, except in circles."""
    found: list[Path] = []
    for parent, folders, names in os.walk(folder, onerror=_warn_unreadable, followlinks=True):
        above = {
            Path(parent).resolve(),
            *(one.resolve() for one in Path(parent).absolute().parents),
        }
        folders[:] = [
            name
            for name in folders
            if not name.startswith((".", "__MACOSX")) and Path(parent, name).resolve() not in above
        ]
        found += (Path(parent, name) for name in names if not name.startswith("."))
    # Opening a named pipe would wait for ever; a dead link is kept so that it is reported.
    return sorted(file for file in found if file.is_file() or not file.exists())


def _warn_unreadable(error: OSError) -> None:
    _log.warning("%s: skipped (%s)", error.filename, error.strerror)


def find_photos(paths: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """Each named file, and each photo under a named folder or matching a pattern, once."""
    found: list[Path] = []
    for path in paths:
        matches = [path] if os.path.lexists(path) else sorted(glob.glob(os.fspath(path)))
        if not matches:
            raise UserError(f"{path} does not exist: give a photo or a folder of photos")
        for match in map(Path, matches):
            found += _photos_under(match) if match.is_dir() else [match]
    return list(dict.fromkeys(found))


def _photos_under(folder: Path) -> list[Path]:
    files = files_under(folder)
    photos = [file for file in files if is_photo(file)]
    if not photos:
        raise UserError(f"{folder} holds no photos: give JPEG, PNG, WebP or HEIC files")
    if len(files) > len(photos):
        _log.warning("%s: skipped %d files that are not photos", folder, len(files) - len(photos))
    return photos

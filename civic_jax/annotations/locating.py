"""Matches the photo names in annotation files to files on disk."""

import collections
from pathlib import Path, PureWindowsPath

from civic_jax.photos.finding import files_under, is_photo


class PhotoIndex:
    """The photos under a folder. Annotations often name another machine's path, or another case."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.photos = [file for file in files_under(folder) if is_photo(file)]
        self._by_stem = collections.defaultdict(list)
        for file in self.photos:
            self._by_stem[file.stem.lower()].append(file)

    def find(self, name: str, beside: Path) -> Path:
        """The photo that the annotation file `beside` calls `name`; it may not exist."""
        written = PureWindowsPath(name)  # Splits at both kinds of slash.
        direct = beside.parent / written.as_posix()
        if direct.is_file():
            return direct
        stem = written.stem if is_photo(direct) else written.name
        candidates = self._by_stem.get(stem.lower(), [])
        # Where several have the name, the one that shares most of the path wins, if one does.
        wanted = {part.lower() for part in direct.parts}
        shared = [len(wanted & {part.lower() for part in file.parts}) for file in candidates]
        if shared and shared.count(max(shared)) == 1:
            return candidates[shared.index(max(shared))]
        return direct

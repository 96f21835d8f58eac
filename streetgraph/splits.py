"""The names of a dataset's splits."""

SPLITS = ("train", "validation", "test")

"""Choices and defaults of extraction, apart from the code so that `--help` need not import it."""

METHODS = ("model", "skeleton", "tuned_skeleton")
MIN_CONFIDENCE = 0.33
SEGMENTER_GAP = 50.0
VIEWS = 4

"""Choices and defaults of extraction, apart from the code so that `--help` need not import it."""

METHODS = ("model", "skeleton", "tuned_skeleton")
MIN_CONFIDENCE = 0.3
MAX_GAP = 0.0
VIEWS = 4

"""Finding and opening photos."""

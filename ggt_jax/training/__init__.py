"""Road models as tasks for the shared trainer."""

"""The error that stands for a mistake the user can put right."""


class UserError(ValueError):
    """Its message names the file, the cause and the fix. Commands print it as one line."""

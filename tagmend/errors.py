"""The error that the command line shows without a traceback."""


class TagmendError(Exception):
    """Something the user can fix. The message names the cause and the cure."""

"""The error that a user can mend."""


class UsageError(Exception):
    """Bad input. The command line prints the message as one line and exits with 2."""

"""Errors that a user can put right. The command line prints them as one line."""


class UsageError(ValueError):
    """A name, value or request that cannot be honoured."""


class RunFolderError(UsageError):
    """A run folder that cannot be read, written or resumed."""

"""Errors that carry their own explanation, and so are shown without a traceback."""


class LastritesError(Exception):
    """A tool, the set-up or the harness broke. A scenario that meets one has the verdict `error`."""

    exit_code = 1


class BadInput(LastritesError):
    """The user asked for something that does not exist or makes no sense."""

    exit_code = 4


class BuildFailed(LastritesError):
    """A subject does not compile."""

    exit_code = 125  # what `git bisect run` reads as "skip this commit"


class NotApplicable(LastritesError):
    """The scenario needs something that this cluster or subject lacks, and is `skipped`."""

"""What can go wrong, sorted by what the job does about it."""

from segmentation.redaction import without_secrets


class ActionsegError(Exception):
    """The job cannot go on and publishes nothing. The message is one line for the user."""

    def __init__(self, message: str = "") -> None:
        super().__init__(without_secrets(message))


class UsageError(ActionsegError):
    """An option is wrong."""


class StorageError(ActionsegError):
    """Storage failed after retries. Never the fault of a video."""


class Missing(StorageError):
    """No such file."""


class Changed(StorageError):
    """The file is no longer the version that was asked for."""


class Archived(StorageError):
    """The object is in an archive tier and must be restored before it can be read."""


class BadRecording(Exception):
    """One video or feature file is unusable as it stands. It is skipped and the rest finish."""


class PassingFault(BadRecording):
    """The cause may lie in the machine, as with a time-out or a lack of memory, so the next run tries again."""


class WorkerLost(ActionsegError):
    """A process ended from outside while it worked. The work is tried again."""

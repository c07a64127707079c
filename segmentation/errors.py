"""What can go wrong, sorted by what the job does about it."""


class ActionsegError(Exception):
    """The job cannot go on and publishes nothing. The message is one line for the user."""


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


class WorkerLost(ActionsegError):
    """A process ended from outside while it worked. The work is tried again."""

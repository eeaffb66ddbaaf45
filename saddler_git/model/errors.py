"""Every failure that a user should read as a message, with the exit code it ends in."""


class SaddlerError(Exception):
    """A cause, and the next step to take."""

    exit_code = 3

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(cause, remedy)
        self.cause, self.remedy = cause, remedy

    def __str__(self) -> str:
        return f"{self.cause}\n{self.remedy}".strip()


class UsageError(SaddlerError):
    """Wrong usage, settings or input."""

    exit_code = 2


class Refused(SaddlerError):
    """What was asked for is well-formed, and fails a check."""

    exit_code = 1


class Unfinished(SaddlerError):
    """The work could not finish. What was paid for is kept, and repeating the command resumes."""


class OptimizerFailed(Unfinished):
    """The optimizer failed several times in a row, so the run stops."""


class OutOfBudget(Unfinished):
    """The next step does not fit under `limit`, a field of `Budget`.

    A search or a gate catches it and concludes from what it has. Other work is left unfinished.
    """

    def __init__(self, limit: str) -> None:
        super().__init__(
            f"The `{limit}` limit does not cover this measurement, and a part shows nothing.",
            f"Repeat the command with a higher `--{limit}`. What was paid for is kept.",
        )
        self.limit = limit

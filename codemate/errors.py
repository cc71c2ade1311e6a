"""The one error type for failures that a user can mend."""


class CodemateError(Exception):
    """An expected failure: what went wrong, and what to do about it."""

    def __init__(self, cause: str, mend: str = "") -> None:
        super().__init__(cause, mend)
        self.cause = cause
        self.mend = mend

    def __str__(self) -> str:
        return f"{self.cause} {self.mend}".strip()

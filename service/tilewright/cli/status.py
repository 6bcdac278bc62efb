"""How a command ends."""

from enum import IntEnum


class Status(IntEnum):
    """Exit statuses. Of several outcomes, the highest counts."""

    OK = 0
    EXPECTATION_FAILED = 1
    BAD_INPUT = 2
    OTHER_FAILURE = 3
    INTERRUPTED = 130

    @classmethod
    def of_http_error(cls, status: int) -> "Status":
        return cls.BAD_INPUT if status in (413, 422) else cls.OTHER_FAILURE

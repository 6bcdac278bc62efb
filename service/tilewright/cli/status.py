"""How a command ends."""

import signal
from enum import IntEnum


class Stopped(KeyboardInterrupt):
    """By another signal than Ctrl-C's, whose number it holds. The same clearing up follows."""


def stop_in_order_on_signals() -> None:
    def stop(number: int, _frame: object) -> None:
        raise Stopped(number)

    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:  # `nohup` has it ignored.
            signal.signal(number, stop)


class Status(IntEnum):
    """Exit statuses. Of several outcomes, the highest counts."""

    OK = 0
    EXPECTATION_FAILED = 1
    BAD_INPUT = 2
    OTHER_FAILURE = 3
    HUNG_UP = 128 + signal.SIGHUP
    INTERRUPTED = 128 + signal.SIGINT
    TERMINATED = 128 + signal.SIGTERM

    @classmethod
    def of_interrupt(cls, interrupt: KeyboardInterrupt) -> "Status":
        return cls(128 + interrupt.args[0]) if isinstance(interrupt, Stopped) else cls.INTERRUPTED

    @classmethod
    def of_http_error(cls, status: int) -> "Status":
        return cls.BAD_INPUT if status in (413, 422) else cls.OTHER_FAILURE

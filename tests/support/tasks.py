"""A function for workshops, whose replies tell which process made them, and when."""

import os
import signal
import time
from pathlib import Path

from tilewright.errors import LimitError, VerificationError

FUNCTION = f"{__name__}:perform"


def perform(task):
    word, _, argument = task.decode().partition(" ")
    match word:
        case "limit":
            raise LimitError.at("ir", "too large", 3, 4)
        case "mismatch":
            raise VerificationError("differs")
        case "crash":
            os.kill(os.getpid(), signal.SIGKILL) if argument == "kill" else os.abort()
        case "sleep":
            time.sleep(float(argument.split()[0]))
        case "await":
            while Path(argument.split()[0]).exists():
                time.sleep(0.01)
    return f"{os.getpid()} {time.monotonic_ns()} ".encode() + task


def process_of(reply):
    return int(reply.split()[0])

"""What a server and a worker both do first."""

import gc
import signal
import threading

from pydantic import ValidationError

from tilewright.errors import Diagnostic, InputError
from tilewright.jobs import logs
from tilewright.jobs.sandbox import linux
from tilewright.settings import Settings, limits, variable


def read_settings() -> Settings:
    """Checks the limits too, so that a bad value stops the process now and no request later."""
    try:
        limits()
        return Settings()
    except ValidationError as error:
        raise InputError(
            Diagnostic("request", f"{variable(str(fault['loc'][0]))}: {fault['msg']}")
            for fault in error.errors()
        ) from None


def start_process() -> Settings:
    gc.freeze()
    gc.enable()
    settings = read_settings()
    logs.configure(settings.log_level)
    if linux.IS_LINUX:
        linux.hide_memory()
        linux.return_large_blocks()
    return settings


def stop_signal() -> threading.Event:
    """Set by SIGTERM or SIGINT, which then no longer end the process by themselves."""
    stopped = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopped.set())
    return stopped

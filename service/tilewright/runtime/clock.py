"""What a kernel's `rtclock` reads."""

import ctypes
import time

READ = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_int32, ctypes.POINTER(ctypes.c_int64))


class Clock:
    """Stands in for `clock_gettime`, so that what a program makes of the time can be verified."""

    def __init__(self) -> None:
        # While this is a number, each reading is one second after the last.
        self.readings: int | None = None
        self.callback = READ(self._read)

    def _read(self, clock: int, moment: "ctypes._Pointer[ctypes.c_int64]") -> int:
        if self.readings is None:
            moment[0], moment[1] = divmod(time.clock_gettime_ns(clock), 10**9)
        else:
            self.readings += 1
            moment[0], moment[1] = self.readings, 0
        return 0

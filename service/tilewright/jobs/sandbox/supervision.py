"""The worker's side of one child: its request, its clock, its lock, and how it ended."""

import asyncio
import json
import os
import socket
from collections.abc import Awaitable, Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from tilewright.jobs.sandbox import linux
from tilewright.jobs.sandbox.channel import EXIT_CODE_MARK, WITH_GPU, WITH_TRIALS, decode, encode
from tilewright.jobs.sandbox.fork_server import ForkServer
from tilewright.jobs.sandbox.timing_lock import TimingLock
from tilewright.settings import KIB, limits

_KEPT_STDERR_BYTES = 16 * KIB
_TICK_S = 0.25

# Is given the text of a line from the child, and may return the word and text of an answer.
Service = Callable[[str], Awaitable[tuple[str, str] | None]]


class ReplyTooLargeError(Exception):
    """The child sent a line longer than `max_result_bytes`."""


@dataclass
class ChildTimeoutError(TimeoutError):
    """`phase` is the last that the child named."""

    phase: str


@dataclass
class ChildDiedError(Exception):
    """`exit_code` is negative for a signal, and None if the fork server itself died."""

    exit_code: int | None
    stderr: str
    phase: str = ""
    # Whether the kernel killed a process for want of memory while the child lived.
    memory_ran_out: bool = False


@dataclass
class _Watch:
    """Counts in ticks, so that time in which this process is stopped does not count."""

    seconds_left: float
    is_paused: bool = False
    phase: str = ""

    async def run_out(self, deadline: asyncio.Timeout) -> None:
        while self.seconds_left > 0:
            tick_s = min(self.seconds_left, _TICK_S)
            await asyncio.sleep(tick_s)
            self.seconds_left -= 0 if self.is_paused else tick_s
        deadline.reschedule(0)


async def supervise(
    server: ForkServer,
    message: tuple[str, str],
    *,
    seconds: float,
    lock: TimingLock,
    on_progress: Callable[[str], None],
    files: Mapping[str, Path] = {},
    services: Mapping[str, Service] = {},
    with_gpu: bool = False,
    returns_files: bool = False,
) -> tuple[str, str]:
    """The child's last message. Times out after `seconds`, not counting lock waits.

    However this ends, cancellation included, the child is killed and the lock released.
    """
    watch, kills_before = _Watch(seconds), linux.out_of_memory_kills()
    with ExitStack() as stack:
        stack.callback(lock.close)
        channel, leash = await _fork(server, lock)
        longest = limits().max_file_bytes if returns_files else limits().max_result_bytes
        replies, requests = await asyncio.open_connection(sock=channel, limit=longest)
        stack.callback(requests.close)
        stderr, leash_end = await asyncio.open_connection(sock=leash)
        stack.callback(leash_end.close)
        last_words = asyncio.create_task(_read_tail(stderr))
        stack.callback(last_words.cancel)
        try:
            async with asyncio.timeout(None) as deadline:
                stack.callback(asyncio.create_task(watch.run_out(deadline)).cancel)
                granted = encode("files" + WITH_GPU * with_gpu, json.dumps(files, default=str))
                requests.write(granted + encode(*message))
                while reply := await _receive(replies):
                    match reply:
                        case "progress", text:
                            on_progress(text)
                        case "phase", name:
                            watch.phase = name
                        case "trial", text if message[0].endswith(WITH_TRIALS):
                            faults = await _try(server, text, seconds, lock)
                            requests.write(encode("faults", faults))
                        case "lock", _:
                            watch.is_paused = True
                            await lock.acquire()
                            watch.is_paused = False
                            requests.write(encode("locked"))
                        case word, text if word in services:
                            if answer := await services[word](text):
                                requests.write(encode(*answer))
                        case _:
                            return reply
                exit_code, words = _ending(await last_words)
        except TimeoutError:
            raise ChildTimeoutError(watch.phase) from None
    raise ChildDiedError(exit_code, words, watch.phase, linux.out_of_memory_kills() > kills_before)


async def _fork(server: ForkServer, lock: TimingLock) -> tuple[socket.socket, socket.socket]:
    """The thread has handles of its own, since it goes on after we are cancelled."""
    handles = [os.dup(handle) for handle in lock.share()]

    def fork() -> tuple[socket.socket, socket.socket]:
        try:
            return server.fork(*handles)
        finally:
            for handle in handles:
                os.close(handle)

    def let_go(forked: asyncio.Future[tuple[socket.socket, socket.socket]]) -> None:
        for end in () if forked.cancelled() or forked.exception() else forked.result():
            end.close()

    forking = asyncio.get_running_loop().run_in_executor(None, fork)
    try:
        return await asyncio.shield(forking)
    except asyncio.CancelledError:
        forking.add_done_callback(let_go)
        raise


async def _try(server: ForkServer, text: str, seconds: float, lock: TimingLock) -> str:
    """What another child finds wrong with a text; `null` if it dies of it."""
    own_lock = TimingLock(lock.folder)
    try:
        _, faults = await supervise(
            server, ("trial", text), seconds=seconds, lock=own_lock, on_progress=lambda _: None
        )
    except ChildDiedError:
        return "null"
    return faults


async def _receive(replies: asyncio.StreamReader) -> tuple[str, str] | None:
    try:
        return decode(await replies.readuntil())
    except (asyncio.IncompleteReadError, ConnectionError):
        return None
    except asyncio.LimitOverrunError:
        raise ReplyTooLargeError from None


async def _read_tail(stream: asyncio.StreamReader) -> bytes:
    tail = b""
    with suppress(ConnectionError):
        while chunk := await stream.read(_KEPT_STDERR_BYTES):
            tail = (tail + chunk)[-_KEPT_STDERR_BYTES:]
    return tail


def _ending(last_words: bytes) -> tuple[int | None, str]:
    stderr, mark, code = last_words.rpartition(EXIT_CODE_MARK)
    if not mark:
        return None, last_words.decode(errors="replace")
    return int(code), stderr.decode(errors="replace")

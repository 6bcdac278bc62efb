"""The worker's side of one child: its request, its clock, its lock, and how it ended."""

import asyncio
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass

from tilewright.jobs.sandbox.channel import EXIT_CODE_MARK, decode, encode
from tilewright.jobs.sandbox.fork_server import ForkServer
from tilewright.jobs.sandbox.timing_lock import TimingLock
from tilewright.settings import KIB, limits

_KEPT_STDERR_BYTES = 16 * KIB


class ReplyTooLargeError(Exception):
    """The child sent a line longer than `max_result_bytes`."""


@dataclass
class ChildDiedError(Exception):
    """`exit_code` is negative for a signal, and None if the fork server itself died."""

    exit_code: int | None
    stderr: str


async def supervise(
    server: ForkServer,
    message: tuple[str, str],
    *,
    seconds: float,
    lock: TimingLock,
    on_progress: Callable[[str], None],
) -> tuple[str, str]:
    """The child's last message. Raises TimeoutError after `seconds`, not counting lock waits.

    However this ends, cancellation included, the child is killed and the lock released.
    """
    channel, leash = await asyncio.to_thread(server.fork)
    replies, requests = await asyncio.open_connection(sock=channel, limit=limits().max_result_bytes)
    stderr, leash_end = await asyncio.open_connection(sock=leash)
    last_words = asyncio.create_task(_read_tail(stderr))
    try:
        with closing(leash_end), closing(requests):
            async with asyncio.timeout(seconds) as clock:
                requests.write(encode(*message))
                while reply := await _receive(replies):
                    match reply:
                        case "progress", text:
                            on_progress(text)
                        case "lock", _:
                            await _acquire_off_the_clock(lock, clock)
                            requests.write(encode("locked"))
                        case "unlock", _:
                            lock.release()
                        case _:
                            return reply
                raise _death(await last_words)
    finally:
        last_words.cancel()
        lock.release()


async def _receive(replies: asyncio.StreamReader) -> tuple[str, str] | None:
    try:
        return decode(await replies.readuntil())
    except (asyncio.IncompleteReadError, ConnectionError):
        return None
    except asyncio.LimitOverrunError:
        raise ReplyTooLargeError from None


async def _acquire_off_the_clock(lock: TimingLock, clock: asyncio.Timeout) -> None:
    now = asyncio.get_running_loop().time
    seconds_left = (clock.when() or 0) - now()
    clock.reschedule(None)
    await lock.acquire()
    clock.reschedule(now() + seconds_left)


async def _read_tail(stream: asyncio.StreamReader) -> bytes:
    tail = b""
    with suppress(ConnectionError):
        while chunk := await stream.read(_KEPT_STDERR_BYTES):
            tail = (tail + chunk)[-_KEPT_STDERR_BYTES:]
    return tail


def _death(last_words: bytes) -> ChildDiedError:
    stderr, mark, code = last_words.rpartition(EXIT_CODE_MARK)
    if not mark:
        return ChildDiedError(None, last_words.decode(errors="replace"))
    return ChildDiedError(int(code), stderr.decode(errors="replace"))

"""What a child and its worker say to each other: lines of a word and a JSON text.

The worker sends the kind of work and the request. The child sends any number of `progress`,
`phase` and `lock` lines, then one `result` or `problem`. A `lock` is answered once it is held.

After a crash of MLIR's parser, the kind is sent again with `WITH_TRIALS`. That child sends each
text as a `trial` first, and gets back what another child, of the kind `trial`, finds in it.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager

WITH_TRIALS = "+trials"
EXIT_CODE_MARK = b"\nexit code: "
# The child's handles, after those of its standard streams.
CHANNEL_FD, LOCK_FD = 3, 4


def encode(word: str, text: str = "") -> bytes:
    return f"{word} {text}\n".encode()


def decode(line: bytes) -> tuple[str, str]:
    word, _, text = line.decode(errors="replace").removesuffix("\n").partition(" ")
    return word, text


class Channel:
    """The child's end."""

    def __init__(self, handle: int) -> None:
        self._incoming = os.fdopen(handle, "rb")
        self._outgoing = os.fdopen(handle, "wb", closefd=False)

    def receive(self) -> tuple[str, str]:
        return decode(self._incoming.readline())

    def send(self, word: str, text: str = "") -> None:
        self._outgoing.write(encode(word, text))
        self._outgoing.flush()

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """While inside, nothing else is being timed on this machine."""
        self.send("lock")
        self.receive()
        try:
            yield
        finally:
            # Not left to whoever took it for us, which Ctrl-Z may have stopped since.
            fcntl.flock(LOCK_FD, fcntl.LOCK_UN)

"""What a child and its worker say to each other: lines of a word and a JSON text.

The worker sends the `files` that the child may read, then the kind of work and the request. The
child sends any number of `progress`, `phase` and `lock` lines and of those that its workshop needs,
then one `result` or `problem`. A `lock` is answered once it is held.

After a crash of MLIR's parser, the kind is sent again with `WITH_TRIALS`. That child sends each
text as a `trial` first, and gets back what another child, of the kind `trial`, finds in it.
"""

import fcntl
import json
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

WITH_TRIALS = "+trials"
# After `files`: the child may use the GPU too.
WITH_GPU = "+gpu"
# The kind of a child that does one task of another child's workshop.
TASK = "task"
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
        self._turn = threading.RLock()
        self.files: dict[str, Path] = {}
        self.may_use_gpu = False

    def receive_files(self) -> None:
        word, listing = self.receive()
        self.files = {name: Path(path) for name, path in json.loads(listing).items()}
        self.may_use_gpu = word.endswith(WITH_GPU)

    def receive(self) -> tuple[str, str]:
        return decode(self._incoming.readline())

    def send(self, word: str, text: str = "") -> None:
        with self._turn:
            self._outgoing.write(encode(word, text))
            self._outgoing.flush()

    def ask(self, word: str, text: str = "") -> tuple[str, str]:
        with self._turn:
            self.send(word, text)
            return self.receive()

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """While inside, nothing else is being timed on this machine."""
        self.ask("lock")
        try:
            yield
        finally:
            # Not left to whoever took it for us, which Ctrl-Z may have stopped since.
            fcntl.flock(LOCK_FD, fcntl.LOCK_UN)

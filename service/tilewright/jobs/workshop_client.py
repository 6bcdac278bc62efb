"""A confined child's workshop: it asks its supervisor, which `jobs.workshop` is, for everything."""

import json
from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence

from tilewright import workshop
from tilewright.jobs.failures import blame
from tilewright.jobs.sandbox.channel import Channel
from tilewright.protocol import Progress
from tilewright.settings import limits
from tilewright.workshop import tasks as pure


class WorkshopClient(workshop.Workshop):
    def __init__(self, channel: Channel, *, tells_progress: bool = True) -> None:
        self._channel = channel
        self._tells_progress = tells_progress
        self._running: _Run | None = None

    def recall(self, key: str) -> bytes | None:
        word, text = self._channel.ask("recall", json.dumps(key))
        return b64decode(text) if word == "found" else None

    def remember(self, key: str, value: bytes) -> None:
        if len(key) + len(value) < _most_bytes_in_a_line():
            self._channel.send("remember", f"{json.dumps(key)} {b64encode(value).decode()}")

    def run(self, function: str, tasks: Sequence[bytes]) -> Iterator[tuple[int, bytes]]:
        for start, end in _stretches(tasks):
            # The supervisor has one batch at a time.
            if self._running is not None:
                self._running.finish()
            self._running = running = _Run(self._channel, function, tasks[start:end])
            try:
                for position, word, text in running:
                    with pure.blaming(start + position):
                        if word != "result":
                            raise pure.error_from_json(text)
                    yield start + position, b64decode(text)
            finally:
                running.abandon()

    def progress(self, fraction: float, message: str) -> None:
        if self._tells_progress:
            report = Progress(fraction=fraction, message=message)
            self._channel.send("progress", report.model_dump_json())


class _Run:
    def __init__(self, channel: Channel, function: str, tasks: Sequence[bytes]) -> None:
        self._channel = channel
        self._outstanding = len(tasks)
        self._received: list[tuple[int, str, str]] = []
        channel.send("run", " ".join([function, *(b64encode(task).decode() for task in tasks)]))

    def __iter__(self) -> Iterator[tuple[int, str, str]]:
        while self._received or self._outstanding:
            yield self._received.pop(0) if self._received else self._receive()

    def finish(self) -> None:
        while self._outstanding:
            self._received.append(self._receive())

    def abandon(self) -> None:
        if self._outstanding:
            self._outstanding = 0
            self._channel.send("stop")

    def _receive(self) -> tuple[int, str, str]:
        word, answer = self._channel.ask("next")
        self._outstanding -= 1
        position, _, text = answer.partition(" ")
        return int(position), word, text


def serve_task(channel: Channel, message: str) -> None:
    """All that the child for one task does."""
    function, _, task = message.partition(" ")
    try:
        with workshop.using(workshop.Workshop()):
            reply = pure.perform(function, b64decode(task))
    except Exception as error:
        channel.send("problem", pure.error_to_json(blame(error)))
    else:
        channel.send("result", b64encode(reply).decode())


def _stretches(tasks: Sequence[bytes]) -> Iterator[tuple[int, int]]:
    start = size = 0
    for position, task in enumerate(tasks):
        if size and size + len(task) > _most_bytes_in_a_line():
            yield start, position
            start, size = position, 0
        size += len(task) + 3
    if start < len(tasks):
        yield start, len(tasks)


def _most_bytes_in_a_line() -> int:
    """Before base64 adds a third."""
    return limits().max_result_bytes * 2 // 3

"""The other workers, as a confined search reaches them: through `jobs.queue.parts`."""

import json

from pydantic import TypeAdapter

from tilewright.jobs.sandbox.channel import Channel
from tilewright.protocol.parts import KERNELS, Findings, Part, Parts

_BY_KERNEL = TypeAdapter(dict[str, Findings])


class RemoteCrew:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    def size(self) -> int:
        return int(self._channel.ask("crew")[1])

    def begun(self, kernels: list[str]) -> list[str]:
        return KERNELS.validate_json(self._channel.ask("begun", json.dumps(kernels))[1])

    def hand_out(self, parts: list[Part]) -> None:
        self._channel.send("hand_out", Parts(parts=parts).model_dump_json())

    def findings(self) -> dict[str, Findings]:
        return _BY_KERNEL.validate_json(self._channel.ask("findings")[1])

    def call_off(self) -> None:
        self._channel.send("call_off")

"""`tilewright outline`."""

from collections import defaultdict

from tilewright import protocol
from tilewright.cli import fields, summary, terminal
from tilewright.cli.figures import count
from tilewright.cli.options import Choice, Program, Where
from tilewright.cli.running import result_of, send
from tilewright.cli.status import Status
from tilewright.errors import InputError
from tilewright.protocol import build_request
from tilewright.protocol.results import WEIGHTS_LEFT_OUT


def outline(
    program: Program, choice: Choice, where: Where, after: int | None, as_json: bool
) -> Status:
    given = fields.program_fields(program, choice)
    request = build_request(protocol.TransformRequest, **given, emit=["outline"], cpu=where.cpu)
    result = result_of("transform", request, send("transform", request, where), as_json)
    if not as_json:
        text = _after(result, after)
        for remark in summary.remarks(result):
            if remark != WEIGHTS_LEFT_OUT:  # No IR is shown.
                terminal.say(f"remark: {remark}", stderr=True)
        terminal.write(text)
    return Status.OK


def _after(result: protocol.TransformResult, number: int | None) -> str:
    """Each kernel's steps are counted from 1, and one with fewer is shown after its last."""
    if not number:
        return (result.outline if number is None else result.input_outline) or ""
    outlines: dict[str | None, list[str]] = defaultdict(list)
    for report in result.steps:
        outlines[report.kernel].append(report.outline or "")
    if number > (most := max(map(len, outlines.values()), default=0)):
        message = f"there is no step {number}: the strategy ran {count(most, 'step')}"
        raise InputError.at("request", f"{message}\ngive --after a number from 0 to {most}")
    return protocol.joined_outlines({name: own[:number][-1] for name, own in outlines.items()})

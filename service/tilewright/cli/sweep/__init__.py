"""`--sweep`: one command over several values of its parameters, as a table, CSV and a plot."""

import itertools
import json
import math
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from tilewright.cli import fields, outputs, terminal
from tilewright.cli.failures import CommandError
from tilewright.cli.fields import Fields
from tilewright.cli.options import Sweeping, Where
from tilewright.cli.outputs import Output
from tilewright.cli.progress import ProgressDisplay
from tilewright.cli.running import send
from tilewright.cli.status import Status
from tilewright.cli.sweep import plots, tables
from tilewright.cli.sweep.tables import Row
from tilewright.errors import InputError
from tilewright.protocol import (
    CompareRequest,
    CompareResult,
    CompileRequest,
    CompileResult,
    Problem,
    ProgramRequest,
    build_request,
)
from tilewright.protocol.requests import MOST_SIZES
from tilewright.strategy.values import Parameters, quote

UNAUTHORIZED = 401


class Sweep:
    def __init__(
        self, options: Sweeping, params: Iterable[str] | None, inputs: list[Path], *others: Output
    ) -> None:
        """`params` are those of `--param`, and `others` the command's other outputs."""
        self.points = _points(options.sweep or [], fields.assignments("--param", params))
        self._csv = Output(options.csv, "--csv", tables.CSV_SIGNATURE) if options.csv else None
        self._plot = Output(options.plot, "--plot", plots.SIGNATURE) if options.plot else None
        if options.plot:
            plots.require_format(options.plot)
        if options.plot and not options.sweep:
            message = "--plot needs sizes to plot over\nadd for example `--sweep M=1,8,64`"
            raise InputError.at("request", message)
        outputs.check([*filter(None, (self._csv, self._plot)), *others], inputs)

    def run(
        self, kind: str, given: Fields, where: Where, as_json: bool, show: Callable[[Any], None]
    ) -> Status:
        """A size that fails is a row, and the rest go on."""
        if self._plot and given["benchmark"] is False:
            raise InputError.at("request", "--plot needs times\nleave out --no-benchmark")
        model = CompareRequest if kind == "compare" else CompileRequest
        requests: list[ProgramRequest] = [
            build_request(model, **given | {"params": given["params"] | point})
            for point in self.points
        ]
        rows, bodies = [], []
        for point, request in zip(self.points, requests, strict=True):
            with ProgressDisplay(is_search=False) as display:
                reply = send(kind, request, where, display.update if kind == "compare" else None)
            result = reply.parse(kind)
            if isinstance(result, Problem) and result.status == UNAUTHORIZED:
                raise CommandError(result)
            key = "error" if isinstance(result, Problem) else "result"
            bodies.append({"params": point, key: json.loads(reply.body)})
            rows += rows_of(point, result, request)
            if not as_json and key == "result":
                show(result)
        if as_json:
            terminal.write(json.dumps(bodies))
        return self.report(rows, as_json)

    def report(self, rows: list[Row], as_json: bool) -> Status:
        if not as_json:
            tables.print_rows(rows)
        contents: dict[Output, str | bytes | Path] = {}
        if self._csv:
            contents[self._csv] = tables.as_csv(rows)
        if self._plot:
            contents[self._plot] = plots.drawn(rows, self._plot.path)
        outputs.write(contents)
        for output in contents:
            terminal.say(f"wrote {output.path}", stderr=True)
        return max(
            status_of_rivals(list(own)) for _, own in itertools.groupby(rows, lambda it: it.params)
        )


def _points(sweeps: list[str], params: Fields) -> list[Parameters]:
    """Every combination, with the last parameter changing fastest."""
    lists = []
    for given in sweeps:
        name, _, values = given.partition("=")
        if not name.isidentifier() or not values.strip("[], "):
            message = f"--sweep {quote(given)} is not NAME=VALUES\nwrite for example `M=1,8,64`"
            raise InputError.at("request", message)
        if name in params:
            raise InputError.at("request", f"--sweep and --param both set {quote(name)}\nkeep one")
        lists.append(f"{name}=[{values.strip('[]')}]")
    choices = fields.assignments("--sweep", lists)
    if math.prod(map(len, choices.values())) > MOST_SIZES:
        raise InputError.at("request", f"--sweep has more than {MOST_SIZES} points\nsweep fewer")
    return [dict(zip(choices, it, strict=True)) for it in itertools.product(*choices.values())]


def rows_of(point: Parameters, result: BaseModel, request: ProgramRequest) -> list[Row]:
    if isinstance(result, CompareResult):
        return [Row(point, it.name, it.result, it.error, it.slowdown) for it in result.results]
    name = request.names.strategy if getattr(request, "strategy", None) else "auto"
    if isinstance(result, Problem):
        return [Row(point, name, error=result)]
    assert isinstance(result, CompileResult)
    return [Row(point, name, result)]


def status_of_rivals(rows: list[Row]) -> Status:
    """An illegal strategy is only a row, as long as another one ran."""
    ran = [Status.EXPECTATION_FAILED if it.failures else Status.OK for it in rows if it.result]
    failed = [Status.of_http_error(row.error.status) for row in rows if row.error]
    return max([*ran, *(it for it in failed if not ran or it != Status.BAD_INPUT)])

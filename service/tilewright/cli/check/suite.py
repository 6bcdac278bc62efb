"""A suite file, and the cases that its defaults and sweeps come to."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, FiniteFloat, ValidationError

from tilewright.cli import programs
from tilewright.cli.failures import CommandError
from tilewright.cli.fields import label, strategy_label, strategy_source
from tilewright.errors import InputError
from tilewright.protocol import CompileRequest, Expect, Problem, StrategySource, build_request
from tilewright.protocol.files import blob_digest
from tilewright.protocol.requests import Label
from tilewright.strategy.document import Document, KeyPath, read_yaml
from tilewright.strategy.faults import explain
from tilewright.strategy.used_files import with_used_files
from tilewright.strategy.values import (
    Closed,
    ParameterName,
    Parameters,
    ParameterValue,
    one_or_many,
    quote,
)
from tilewright.user_files import read_file

MOST_CASES = 1000
# A case that gives one of a pair sets aside the other's default.
ALTERNATIVES = ({"file", "ir"}, {"strategy", "flags"})

Product = dict[ParameterName, Annotated[list[ParameterValue], Field(min_length=1)]]
Sets = Annotated[list[Parameters], Field(min_length=1)]


class Baseline(Closed):
    strategy: StrategySource
    params: Parameters = Field({})
    max_slowdown: Annotated[FiniteFloat, Field(gt=0)] = 1.1


class Defaults(CompileRequest):
    ir: str = ""
    file: Label | None = None
    weights: Label | None = None
    data: Label | None = None
    sweep: Annotated[Product | Sets, one_or_many(Product, Sets)] = Field({})
    baseline: Baseline | None = None


class WrittenCase(Defaults):
    name: Label


class Suite(Closed):
    version: Literal[1] = 1
    defaults: Defaults = Defaults()
    cases: list[WrittenCase] = Field(min_length=1)


@dataclass(frozen=True)
class Case:
    """One run: a written case at one point of its sweep, with its files read."""

    name: str
    request: CompileRequest
    baseline: Baseline | None


def read_suite(
    path: Path, cpu: str | None = None, on_read: Callable[[Path], None] = lambda _: None
) -> list[Case]:
    """`on_read` is given each file that the suite names."""
    text = read_file(path)
    try:
        return _Reader(read_yaml(text, "request"), path.parent, cpu, on_read).cases()
    except InputError as error:
        names = {"request": label(str(path))}
        raise CommandError(Problem.of(error, names), names, {"request": text}) from None


@dataclass
class _Reader:
    document: Document
    folder: Path
    cpu: str | None
    on_read: Callable[[Path], None]

    def cases(self) -> list[Case]:
        if self.document.data is None:
            raise self.document.error((), "the suite is empty\nlist its programs under `cases`")
        self.document.drop_schema_key()
        try:
            suite = Suite.model_validate(self.document.data)
        except ValidationError as error:
            raise explain(error.errors(), self.document) from None
        self._require_values(("defaults",))
        cases: dict[str, Case] = {}
        for index, written in enumerate(suite.cases):
            path = ("cases", index)
            for case in self._expand(_with_defaults(written, suite.defaults), path, len(cases)):
                if case.name in cases:
                    message = f"two cases are named {quote(case.name)}\ngive each its own name"
                    raise self.document.error(path, message)
                cases[case.name] = case
        return list(cases.values())

    def _expand(self, case: WrittenCase, path: KeyPath, before: int) -> Iterator[Case]:
        self._check(case, path, before)
        fields: dict[str, Any] = {key: getattr(case, key) for key in CompileRequest.model_fields}
        fields |= {"benchmark": case.benchmark or False, "cpu": self.cpu or case.cpu, "names": {}}
        if case.file is not None:
            fields["ir"] = self._read((*path, "file"), self.folder / case.file, programs.program)
            fields["names"]["ir"] = case.file
        for key, name in (("weights", case.weights), ("data", case.data)):
            if name is not None and not blob_digest(name):
                fields[key] = self._read((*path, key), self.folder / name, programs.file)
        if isinstance(case.strategy, str):
            fields["names"]["strategy"] = strategy_label(case.strategy)
        fields["strategy"] = self._strategy(case.strategy, path)
        baseline = case.baseline
        if baseline is not None:
            source = self._strategy(baseline.strategy, (*path, "baseline"))
            baseline = baseline.model_copy(update={"strategy": source})
        for point in _points(case.sweep):
            request = build_request(CompileRequest, **fields | {"params": case.params | point})
            yield Case(_name(case.name, point), request, baseline)

    def _check(self, case: WrittenCase, path: KeyPath, before: int) -> None:
        self._require_values(path)
        if bool(case.ir) == bool(case.file):
            raise self.document.error(path, "a case needs one program\ngive `file` or `ir`")
        if case.baseline is not None and case.benchmark is None:
            message = "a `baseline` is timed, but this case has `benchmark: false`\nremove one"
            raise self.document.error(path, message)
        sweep = case.sweep
        size = len(sweep) if isinstance(sweep, list) else math.prod(map(len, sweep.values()))
        if before + size > MOST_CASES:
            message = f"with this case the suite has more than {MOST_CASES} runs\nsweep fewer"
            raise self.document.error((*path, "sweep"), message)

    def _require_values(self, path: KeyPath) -> None:
        self.document.require_values(path, WrittenCase.model_fields)
        self.document.require_values((*path, "expect"), Expect.model_fields)
        self.document.require_values((*path, "expect", "min_speedup"), ("numpy", "untransformed"))

    def _strategy(self, given: object, path: KeyPath) -> object:
        def read(file: Path) -> str:
            return str(self._read((*path, "strategy"), file, read_file))

        if isinstance(given, str):
            return strategy_source(given, self.folder, read)
        return with_used_files(given, self.folder, read) if isinstance(given, dict) else given

    def _read(self, path: KeyPath, file: Path, read: Callable[[Path], object]) -> object:
        """Reports a file that cannot be read at the place that names it."""
        self.on_read(file)
        try:
            return read(file)
        except InputError as error:
            place = path if path in self.document.values else ("defaults", *path[2:])
            raise self.document.error(place, error.diagnostics[0].message) from None


def _with_defaults(case: WrittenCase, defaults: Defaults) -> WrittenCase:
    given = case.model_fields_set
    overridden = given.union(*(pair for pair in ALTERNATIVES if pair & given))
    inherited = {key: getattr(defaults, key) for key in defaults.model_fields_set - overridden}
    if case.expect is not None and defaults.expect is not None:
        inherited["expect"] = _merged(case.expect, defaults.expect)
    return case.model_copy(update=inherited | {"params": defaults.params | case.params})


def _merged(own: Expect, default: Expect) -> Expect:
    """A default's gate holds until the case gives it another value, or `null`."""
    speedups = {"min_speedup": default.min_speedup | own.min_speedup}
    return default.model_copy(update=own.model_dump(exclude_unset=True) | speedups)


def _points(sweep: Product | Sets) -> list[Parameters]:
    if isinstance(sweep, list):
        return sweep
    return [dict(zip(sweep, values, strict=True)) for values in itertools.product(*sweep.values())]


def _name(name: str, point: Parameters) -> str:
    values = ", ".join(f"{key}={quote(value).strip('`')}" for key, value in point.items())
    return f"{name} [{values}]" if values else name

"""What runs inside the sandbox: the only part of the service that touches users' texts."""

import functools
import importlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel

from tilewright import frontends, pipeline, protocol, strategy, workshop
from tilewright.frontends.files import kind_of, mapped
from tilewright.frontends.text import rehearsal, trial
from tilewright.ir.context import new_context
from tilewright.jobs.crew import RemoteCrew
from tilewright.jobs.failures import explain
from tilewright.jobs.kinds import KINDS, ExportRequest, RunOnceRequest, program_of
from tilewright.jobs.sandbox.channel import TASK, WITH_TRIALS, Channel
from tilewright.jobs.validation import validate
from tilewright.jobs.workshop_client import WorkshopClient, serve_task
from tilewright.pipeline import phases
from tilewright.pipeline.converting import convert
from tilewright.pipeline.running import run_once
from tilewright.protocol.files import FILE_FIELDS
from tilewright.protocol.parts import PartRequest
from tilewright.protocol.results import WEIGHTS_LEFT_OUT


def prepare(*kinds: str) -> None:
    """Pays once, in the fork server, what every child of these kinds would pay."""
    trial.judge = None  # The warm-up's text is our own, so no further process needs to try it.
    strategy.load("auto", {})
    if {"compare", "tune"} & set(kinds):
        importlib.import_module("tilewright.tuning")
    if any(KINDS[kind].runs_kernels for kind in kinds):
        with workshop.using(workshop.Workshop()):
            pipeline.warm_up(for_many_requests=len(kinds) > 1)


def serve(channel: Channel) -> None:
    kind, request_json = channel.receive()
    if kind == "trial":
        faults = rehearsal.answer(json.loads(request_json), new_context(for_any_dialect=True))
        channel.send("result", json.dumps(faults))
        return
    frontends.files.are_the_callers_own = False
    frontends.files.sent = set(channel.files.values())
    trial.judge = functools.partial(_have_tried, channel) if kind.endswith(WITH_TRIALS) else None
    kind = kind.removesuffix(WITH_TRIALS)
    if kind == TASK:
        serve_task(channel, request_json)
        return
    request = KINDS[kind].request.model_validate_json(request_json)
    if program := program_of(request):
        for field in channel.files.keys() & FILE_FIELDS:
            setattr(program, field, channel.files[field])
    phases.watcher.set(functools.partial(channel.send, "phase"))
    # These report their own progress.
    is_search = isinstance(request, protocol.TuneRequest | protocol.CompareRequest)
    try:
        with workshop.using(WorkshopClient(channel, tells_progress=not is_search)):
            outcome = _perform(request, channel)
        if program and isinstance(outcome, protocol.TransformResult):
            outcome.remarks = [*outcome.remarks, *_on_weights(outcome, program)]
        result = outcome.model_dump_json()
    except Exception as error:
        named = request if isinstance(request, protocol.ConvertRequest) else program
        names = named.names.model_dump() if named else None
        channel.send("problem", explain(error, names).model_dump_json())
    else:
        channel.send("result", result)


def _on_weights(result: protocol.TransformResult, request: protocol.ProgramRequest) -> list[str]:
    """The reply has no room for weights, and its reader may have no file of them."""
    if not result.weights or request.weights is not None:
        return []
    is_model = isinstance(request.ir, Path) and kind_of(mapped(request.ir, "")) == "onnx"
    if is_model and isinstance(result, protocol.CompileResult):  # Nothing was taken out of it.
        return []
    return [WEIGHTS_LEFT_OUT]


def _have_tried(channel: Channel, job: rehearsal.Job) -> object:
    return json.loads(channel.ask("trial", json.dumps(job))[1])


def _perform(request: BaseModel, channel: Channel) -> BaseModel:
    match request:
        case protocol.TuneRequest() | protocol.CompareRequest():
            return _search(request, channel)
        case RunOnceRequest():
            return run_once(request)
        case protocol.CompileRequest():
            return pipeline.compile(request, exclusive=channel.exclusive)
        case protocol.TransformRequest():
            return pipeline.transform(request)
        case protocol.ConvertRequest():
            return convert(request)
        case ExportRequest():
            return pipeline.export(
                request.request,
                request.name,
                request.further_targets,
                weights_apart=request.weights_apart,
            )
    assert isinstance(request, protocol.ValidateRequest)
    return validate(request)


def _search(request: protocol.TuneRequest | protocol.CompareRequest, channel: Channel) -> BaseModel:
    # Deferred: other commands need no Optuna.
    from tilewright.tuning import compare, tune, tune_part

    def report(progress: protocol.Progress) -> None:
        channel.send("progress", progress.model_dump_json())

    @contextmanager
    def timing() -> Iterator[None]:
        with phases.entered("benchmark"), channel.exclusive():
            yield

    if isinstance(request, PartRequest):
        return tune_part(request, exclusive=timing, progress=report)
    if isinstance(request, protocol.TuneRequest):
        return tune(request, exclusive=timing, progress=report, crew=RemoteCrew(channel))
    return compare(request, exclusive=timing, progress=report)

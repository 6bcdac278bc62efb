"""Runs a request where the options say: in a child of this process, or on a server."""

from collections.abc import Callable
from typing import Any

from pydantic import BaseModel

from tilewright.cli import terminal
from tilewright.cli.failures import CommandError
from tilewright.cli.importing import without_pickles
from tilewright.cli.options import Where
from tilewright.cli.progress import ProgressDisplay
from tilewright.errors import InputError
from tilewright.jobs import child
from tilewright.jobs.kinds import ExportRequest, Reply
from tilewright.protocol import ConvertRequest, Problem, ProgramRequest, Progress
from tilewright.strategy.used_files import text_of
from tilewright.strategy.values import quote
from tilewright.targets import host

OnProgress = Callable[[Progress], None]


def send(kind: str, request: BaseModel, where: Where, progress: OnProgress | None = None) -> Reply:
    """Without `progress`, a long compilation shows its own."""
    if where.server is None:
        child.local_server(kind)
    if isinstance(request, ProgramRequest):
        request = without_pickles(request)
    elif isinstance(request, ExportRequest):
        request = request.model_copy(update={"request": without_pickles(request.request)})
    if progress is None:
        with ProgressDisplay(is_search=False) as display:
            return _send(kind, request, where, display.update, is_long=False)
    return _send(kind, request, where, progress, is_long=True)


def _send(
    kind: str, request: BaseModel, where: Where, progress: OnProgress, is_long: bool
) -> Reply:
    if where.server is not None:
        from tilewright.cli.remote import Server  # Deferred: local commands need no httpx.

        return Server(where.server, where.api_key).run(kind, request, progress, is_long)
    if isinstance(request, ProgramRequest) and request.cpu not in (None, host().cpu):
        message = f"this machine's CPU is `{host().cpu}`, not {quote(request.cpu)}"
        raise InputError.at("request", f"{message}\nname a --server that has such a worker")
    result = child.run(kind, request, progress=progress, on_long_wait=terminal.notify)
    return Reply.of(result) if isinstance(result, Problem) else Reply(200, result.model_dump_json())


def result_of(kind: str, request: BaseModel, reply: Reply, as_json: bool) -> Any:
    """The result in `reply`, whose body `--json` prints. A problem ends the command."""
    result = reply.parse(kind)
    if isinstance(result, Problem):
        raise failure(result, request)
    if as_json:
        terminal.write(reply.body)
    return result


def failure(problem: Problem, request: BaseModel) -> CommandError:
    texts = {key: text for key, it in request if isinstance(text := text_of(it), str)}
    if "program" in texts:
        texts["ir"] = texts["program"]
    names = {}
    if isinstance(request, ProgramRequest | ConvertRequest):
        names = request.names.model_dump()
    return CommandError(problem, names, texts)

"""From options and files to the fields of a request."""

import re
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from tilewright.cli import programs
from tilewright.cli.options import Checking, Choice, Program, Run
from tilewright.errors import InputError
from tilewright.jobs.files import external_data
from tilewright.strategy.document import read_yaml
from tilewright.strategy.used_files import with_used_files
from tilewright.strategy.values import quote
from tilewright.user_files import read_file

Fields = dict[str, Any]
# Anything else is taken for a file, so that a misspelt path is reported as one.
NAME_OR_YAML = re.compile(r"[\w-]+|.*:\s.*", re.DOTALL)
OWN_PARAMS = re.compile(r"([^\n]+):(\w+=[^\s:]*)")
LONGEST_NAME = 200


def program_fields(program: Program, choice: Choice) -> Fields:
    fields = choice_fields(choice)
    ir = programs.program(program_file(program.file))
    names = {"ir": "<stdin>" if program.file == "-" else label(program.file)}
    if choice.strategy:
        names["strategy"] = strategy_label(choice.strategy)
    return fields | {
        "ir": ir,
        "weights": program.weights and programs.file(program.weights),
        "kernel": program.kernel,
        "names": names,
        "params": assignments("--param", program.params),
        "entry": program.entry,
        "threads": program.threads,
        "target": program.target,
    }


def program_file(given: str) -> Path:
    return programs.saved(sys.stdin.buffer, "standard input") if given == "-" else Path(given)


def input_files(program: Program, choice: Choice, checking: Checking) -> list[Path]:
    source = Path("/dev/stdin" if program.file == "-" else program.file)
    strategies = strategy_files(choice.strategy) if choice.strategy else []
    beside = external_data(source).values() if source.is_file() else ()
    return [path for path in (source, *beside, program.weights, *strategies, checking.data) if path]


def strategy_files(given: str) -> list[Path]:
    """Its own file and those that it uses. A pipe can be read only once, and so is left alone."""
    paths = []

    def read(path: Path) -> str:
        paths.append(path)
        return read_file(path) if path.is_file() and not path.is_relative_to("/dev") else ""

    strategy_source(given, read=read)
    return paths


def choice_fields(choice: Choice) -> Fields:
    strategy = None if choice.strategy is None else strategy_source(choice.strategy)
    return {"strategy": strategy, "flags": choice.flags or None}


def rival_fields(strategies: list[str]) -> Fields:
    sources: Fields = {}
    params: Fields = {}
    for position, given in enumerate(strategies, 1):
        name = label(" ".join(given.split()))
        name = f"{name} #{position}" if name in sources else name
        source, params[name] = with_own_params(given)
        sources[name] = strategy_source(source)
    return {"strategies": sources, "strategy_params": {n: it for n, it in params.items() if it}}


def checking_fields(checking: Checking) -> Fields:
    return {
        "inputs": assignments("--input", checking.inputs),
        "data": checking.data and programs.file(checking.data),
        "verify": checking.verify,
    }


def run_fields(run: Run) -> Fields:
    if run.seconds is not None and not run.benchmark:
        raise InputError.at("request", "give --seconds or --no-benchmark, not both")
    return checking_fields(run) | {
        "benchmark": run.benchmark if run.seconds is None else {"seconds": run.seconds},
        "expect": assignments("--expect", run.expect) or None,
    }


def strategy_source(
    given: str, folder: Path = Path(), read: Callable[[Path], str] = read_file
) -> str | Mapping[str, Any]:
    """A file's text; or else a library name, or YAML, for whoever runs the request to read."""
    if (file := strategy_file(given, folder)) is None:
        return with_used_files(given, folder, read)
    return with_used_files(read(file), file.parent, read)


def with_own_params(given: str) -> tuple[str, Fields]:
    """`gemm:mr=4,nr=16` is a strategy with values for it alone."""
    found = OWN_PARAMS.fullmatch(given)
    if found is None or (len(given) <= LONGEST_NAME and Path(given).is_file()):
        return given, {}
    return found[1], assignments("--strategy", found[2].split(","))


def strategy_file(given: str, folder: Path = Path()) -> Path | None:
    is_file = len(given) <= LONGEST_NAME and (folder / given).is_file()
    return None if NAME_OR_YAML.fullmatch(given) and not is_file else folder / given


def strategy_label(given: str) -> str:
    """What messages call a strategy. YAML that was given in place has no name."""
    return label(given) if given and not re.search(r":\s", given) else "strategy"


def label(name: str) -> str:
    """A file's name for messages. Any bytes can name a file, but a request holds only text."""
    return name.encode(errors="replace").decode()[-LONGEST_NAME:]


def assignments(option: str, given: Iterable[str] | None) -> Fields:
    """`a.b=1` and `a.c=[2,3]` as `{a: {b: 1, c: [2, 3]}}`. Values are YAML."""
    result: Fields = {}
    for assignment in given or ():
        path, _, value = assignment.partition("=")
        if not path or not value:
            message = f"{option} {quote(assignment)} is not KEY=VALUE\nwrite no spaces around `=`"
            raise InputError.at("request", message)
        *parents, key = path.split(".")
        target = result
        for parent in parents:
            target = target.setdefault(parent, {}) if isinstance(target, dict) else target
        if not isinstance(target, dict) or key in target:
            raise InputError.at("request", f"{option} sets {quote(path)} twice\nkeep one")
        target[key] = _read_value(option, value)
    return result


def _read_value(option: str, value: str) -> Any:
    try:
        return read_yaml(value, "request").data
    except InputError as error:
        message = f"in the value {quote(value)} of {option}: {error.diagnostics[0].message}"
        raise InputError.at("request", message) from None

"""One case: drawing it from a seed, checking it, and making a failing one small."""

import dataclasses
import functools
import json
import traceback
from dataclasses import dataclass
from random import Random

import numpy as np

import tilewright
from tests.fuzz.detours import BEYOND_THE_RUNNER
from tests.fuzz.families import draw_family_case
from tests.fuzz.program import Program
from tests.fuzz.statements import draw_program
from tests.fuzz.strategies import draw_strategy
from tests.support import oracle
from tests.support.oracle_main import Harness
from tilewright import pipeline
from tilewright.errors import InputError, LimitError, UnverifiedError
from tilewright.frontends.text import read
from tilewright.ir.entry import find_entry
from tilewright.pipeline.converting import convert
from tilewright.protocol import CompileRequest, ConvertRequest
from tilewright.schedule.conversion.outcome import OTHER_LOOPS
from tilewright.targets import GPUS
from tilewright.verify.observation import PRINTED, observe_kernel, observe_reference
from tilewright.verify.reference import evaluate

# One case in this many comes from one of the families.
FAMILY_PERIOD = 5
# Keys whose values choose between different code, and so are counted apart.
VARIANTS = {"tile": "loop", "fuse": "loop", "lower": "to"}
COUNTED_KEYS = {"distribute", "store_at", "columns", "widen", "bf16_dot"}


@dataclass(frozen=True)
class Case:
    program: Program
    strategy: dict
    threads: int

    def __str__(self):
        text, inputs = self.program.write()
        steps = "".join(f"  - {json.dumps(step)}\n" for step in self.strategy["steps"])
        lowering = self.strategy.get("lowering")
        ending = f"lowering: {json.dumps(lowering)}\n" if lowering else ""
        return (
            f"{text}steps:\n{steps}{ending}# threads: {self.threads}, inputs: {json.dumps(inputs)}"
        )


@dataclass(frozen=True)
class Outcome:
    # The kind of fault, which shrinking keeps, and its whole message.
    kind: str | None = None
    message: str = ""
    # The steps that changed something, and other things that happened.
    events: tuple = ()


def draw_case(seed, target="host"):
    random = Random(seed)
    if seed % FAMILY_PERIOD == FAMILY_PERIOD - 1 and target not in GPUS:
        return Case(*draw_family_case(random, seed // FAMILY_PERIOD), threads=2)
    program, threads = draw_program(random), random.choice([1, 1, 2])
    if target in GPUS:
        program = dataclasses.replace(program, dynamic=frozenset())
        return Case(program, draw_strategy(random, program.write()[0], 1, GPUS[target]), 1)
    return Case(program, draw_strategy(random, program.write()[0], threads), threads)


def check(case, *, with_mlir=False, converted=False, target="host"):
    """Every step is optional and every program is valid, so any error but a limit is a fault."""
    text, inputs = case.program.write()
    fields = {"strategy": case.strategy, "threads": case.threads, "inputs": inputs}
    try:
        result = pipeline.compile(CompileRequest(ir=text, benchmark=False, target=target, **fields))
        events = [f"verification {result.verification.status}", *_events(case, result)]
        if with_mlir:
            events.append(_post_again(text, result, fields))
            events.append(_compare_by_mlir(case, result))
        if converted:
            events += _there_and_back(text, fields)
    except UnverifiedError:
        return Outcome(events=("cannot be verified",))
    except LimitError:
        return Outcome(events=("past a limit",))
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        kind = f"{type(error).__name__} in {frame.name}"
        return Outcome(kind, "".join(traceback.format_exception(error, limit=-3, chain=False)))
    return Outcome(events=tuple(events))


def _events(case, result):
    """`auto` and `use` are reported as the steps that they stand for."""
    drawn = [next(iter(step.items())) for step in case.strategy["steps"]]
    applied = [report for report in result.steps if report.applied]
    yield from (report.step for report in applied)
    if applied and any(all(variable.shape) for variable in case.program.variables):
        yield "changed and verified"
    yield from (kind for kind, _ in drawn if kind in ("auto", "use") and applied)
    for (kind, keys), report in zip(drawn, result.steps, strict=False):
        if kind != report.step:
            break
        if report.applied and VARIANTS.get(kind) in keys:
            yield f"{kind}: {keys[VARIANTS[kind]]}"
        for key in keys.keys() & COUNTED_KEYS if report.applied else ():
            yield f"{kind}: {key}"
    yield from ("fuse: a producer" for r in applied for text in r.remarks if "is fused" in text)


def _post_again(text, result, fields):
    """The returned IR has loops and vectors, and so is judged by the other reference."""
    fields = fields | {"strategy": "steps: []", "weights": read(text, {}).weights}
    again = CompileRequest(ir=result.ir, benchmark=False, **fields)
    return f"posted again: {pipeline.compile(again).verification.reference}"


def _there_and_back(text, fields):
    """A conversion may be refused. What it does write must compile, and verify."""
    for form in ("transform", "yaml"):
        request = {"strategy": fields["strategy"], "threads": fields["threads"]}
        try:
            made = convert(ConvertRequest(to=form, program=text, **request))
        except InputError:
            yield f"to {form}: refused"
            return
        fields = fields | {"strategy": made.strategy}
        pipeline.compile(CompileRequest(ir=text, benchmark=False, **fields))
        yield f"to {form}: {'other' if OTHER_LOOPS in made.remarks else 'the same'} loops"


def _compare_by_mlir(case, result):
    """MLIR's runner judges the reference, the kernel and the returned IR."""
    oracle.assert_accepted(result.ir)
    text, inputs = case.program.write()
    plain, _ = case.program.write(with_resources=False)
    if "softmax" in plain and not case.program.on_tensors:  # MLIR lowers it on tensors only.
        return "accepted by MLIR"
    if any(word in plain for word in BEYOND_THE_RUNNER):
        return "accepted by MLIR"
    shapes = {number: spec["shape"] for number, spec in inputs.items() if "shape" in spec}
    harness = Harness(plain)
    arguments = harness.random_arguments(shapes)
    for number, spec in inputs.items():
        arguments[number][...] = spec.get("value", arguments[number])
    wanted = oracle.run(plain, arguments)
    # Whole numbers are exact; beyond them, rounding would need the judgement that is on trial.
    if not all(map(_is_plain, wanted)) or ("f16" in text and ("math." in text or "mulf" in text)):
        return "accepted by MLIR"
    program = read(text, {})
    function = find_entry(program.module, None)
    reference = functools.partial(evaluate, program.module, function, weights=program.weights)
    kernel = tilewright.compile(text, case.strategy, threads=case.threads, verify=False)
    observations = [
        observe_reference(reference, function, arguments),
        observe_kernel(kernel, function, arguments),
    ]
    outputs = [[a for name, a in it.values.items() if name != PRINTED] for it in observations]
    if ", 3>" not in result.ir and "dense_resource" not in result.ir and "xi1>" not in text:
        outputs.append(oracle.run(result.ir, arguments))
    for found in outputs:
        for pair in zip(found, wanted, strict=True):
            oracle.assert_close(*pair)
    return "run by MLIR"


def _is_plain(array):
    return array.dtype.kind in "biu" or bool(np.all(np.abs(array.astype(np.float64)) < 1e6))


def shrink(case, outcome, run):
    """Leaves out whatever the fault does not need. `run` checks a case."""
    while True:
        for smaller in _smaller_cases(case):
            if (found := run(smaller)).kind == outcome.kind:
                case, outcome = smaller, found
                break
        else:
            return case, outcome


def _smaller_cases(case):
    for strategy in _smaller_strategies(case.strategy):
        yield dataclasses.replace(case, strategy=strategy)
    program = case.program
    statements = _without_one(program.statements) if len(program.statements) > 1 else ()
    changes = [{"statements": tuple(fewer)} for fewer in statements]
    changes += [{key: frozenset()} for key in ("dynamic", "returned") if getattr(program, key)]
    changes += [{key: False} for key in ("repeats", "on_tensors") if getattr(program, key)]
    for change in changes:
        smaller = dataclasses.replace(program, **change)
        yield dataclasses.replace(case, program=smaller)
        if "statements" in change and (renumbered := _one_earlier(case.strategy)) != case.strategy:
            yield Case(smaller, renumbered, case.threads)
    if case.threads > 1:
        yield dataclasses.replace(case, threads=1)


def _smaller_strategies(strategy):
    steps = strategy["steps"]
    for key in strategy.get("lowering", ()):
        yield {**strategy, "lowering": _without(strategy["lowering"], key)}
    for position in reversed(range(len(steps))):
        before, after = steps[:position], steps[position + 1 :]
        yield {**strategy, "steps": before + after}
        [(kind, keys)] = steps[position].items()
        if after and "match" in keys:
            [(next_kind, next_keys)] = after[0].items()
            heir = {next_kind: {"match": keys["match"], **next_keys}}
            yield {**strategy, "steps": [*before, heir, *after[1:]]}
        for key in keys.keys() - {
            "match",
            "optional",
            "sizes",
            "factor",
            "order",
            "tiles",
            "steps",
        }:
            yield {**strategy, "steps": [*before, {kind: _without(keys, key)}, *after]}


def _one_earlier(strategy):
    """The strategy for a program that has lost a statement before those that it matches."""
    steps = json.loads(json.dumps(strategy["steps"]))
    for keys in (keys for step in steps for keys in step.values()):
        if isinstance(match := keys.get("match"), dict) and match.get("nth"):
            match["nth"] -= 1
    return {**strategy, "steps": steps}


def _without(mapping, key):
    return {other: value for other, value in mapping.items() if other != key}


def _without_one(items):
    return (items[:position] + items[position + 1 :] for position in reversed(range(len(items))))

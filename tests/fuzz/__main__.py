"""Checks random programs under random strategies, and prints a small reproducer for each fault."""

import argparse
import functools
import multiprocessing
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from tests.fuzz.cases import Outcome, check, draw_case, shrink
from tilewright import pipeline
from tilewright.frontends.text import rehearsal, trial
from tilewright.ir.context import new_context
from tilewright.strategy.steps import STEP_TYPES

SECONDS_PER_CASE = 60
TIMEOUT = "timeout"
FORK = multiprocessing.get_context("fork")


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    parser.add_argument("--cases", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0, help="of the first case; the rest count on")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument(
        "--mlir", type=int, default=0, metavar="N", help="every Nth case also runs in MLIR's runner"
    )
    parser.add_argument("--convert", action="store_true", help="also as a script, and back again")
    parser.add_argument("--target", default="host", help="emulated if it cannot run here")
    options = parser.parse_args()
    pipeline.warm_up()
    # Each case has a process of its own. But where a script crashes MLIR, a refusal is due.
    trial.judge = judge_scripts if options.convert else None
    seeds = range(options.seed, options.seed + options.cases)
    events, faults = Counter(dict.fromkeys(STEP_TYPES, 0)), 0
    with ProcessPoolExecutor(options.jobs, FORK) as pool:
        for happened, report in pool.map(
            functools.partial(run, options.mlir, options.convert, options.target), seeds
        ):
            events.update(happened)
            if report:
                faults += 1
                print(report, flush=True)
    for event, count in sorted(events.items()):
        print(f"{count:7} {event}")
    print(f"{options.cases} cases, {faults} faults")
    return 1 if faults else 0


def run(mlir_period, converted, target, seed):
    """Returns what happened, and a report if the case failed."""
    case = in_child(functools.partial(draw_case, target=target), seed)
    if isinstance(case, Outcome):
        return (), f"=== seed {seed}: {case.kind} while its strategy was drawn\n"
    with_mlir = bool(mlir_period) and seed % mlir_period == 0
    checked = functools.partial(
        in_child, functools.partial(check, converted=converted, with_mlir=with_mlir, target=target)
    )
    outcome = checked(case)
    if outcome.kind is None:
        return outcome.events, None
    if outcome.kind != TIMEOUT:
        case, outcome = shrink(case, outcome, checked)
    return (), f"=== seed {seed}: {outcome.kind}\n{outcome.message}\n{case}\n"


def judge_scripts(job):
    answer = functools.partial(rehearsal.answer, context=new_context(for_any_dialect=True))
    found = answer(job) if isinstance(job, str) else in_child(answer, job)
    return None if isinstance(found, Outcome) else found


def in_child(function, argument):
    """So that a crash or an endless loop is one more outcome."""
    receiver, sender = FORK.Pipe(duplex=False)
    child = FORK.Process(target=lambda: sender.send(function(argument)))
    child.start()
    sender.close()
    try:
        return receiver.recv() if receiver.poll(SECONDS_PER_CASE) else Outcome(TIMEOUT)
    except EOFError:
        child.join()
        return Outcome(f"exit status {child.exitcode}")
    finally:
        child.kill()
        child.join()


if __name__ == "__main__":
    sys.exit(main())

"""Tries candidates one by one, as cheaply as each allows, and keeps the few best."""

import hashlib
import math
from dataclasses import dataclass

from iree.compiler import ir

from tilewright.bench.benchmark import Exclusive
from tilewright.bench.timing import Timer, in_turns, uninterrupted
from tilewright.errors import InputError, InternalError
from tilewright.ir.edit import walk
from tilewright.ir.ops.contraction import vector_contraction
from tilewright.ir.traits import TRANSFERS, is_arithmetic
from tilewright.pipeline.candidates import Candidate
from tilewright.pipeline.scheduled import Scheduled
from tilewright.pipeline.transformation import Transformation
from tilewright.pipeline.verdicts import Judges
from tilewright.protocol import CompileRequest, Trial, TuneRequest
from tilewright.runtime import usable_threads
from tilewright.strategy.values import Parameters
from tilewright.targets import Target
from tilewright.tuning.common import require_timeable

FINALISTS = 5
TRIAL_S = 0.04
# A first look at a candidate takes this long, and drops one that is this many times too slow.
GLANCE_S = 0.002
HOPELESS = 2.5
# Code beyond this many vector instructions takes seconds to compile, and has spilled long before.
MOST_INSTRUCTIONS = 4000


class DroppedError(Exception):
    def __init__(self, reason: str, cost: float = math.inf) -> None:
        super().__init__(reason)
        self.cost = cost


@dataclass(frozen=True)
class Contender:
    candidate: Candidate
    timer: Timer
    median_s: float
    # Its time in units of the first contender's, which the machine's drift does not change.
    cost: float


class Trials:
    def __init__(self, request: TuneRequest, exclusive: Exclusive) -> None:
        self.log: list[Trial] = []
        # Fastest first.
        self.leaders: list[Contender] = []
        self.errors: list[Exception] = []
        self._threads = usable_threads(request.threads)
        self._exclusive = exclusive
        self._judges = Judges(request)
        self._seen: dict[bytes, tuple[Trial, float]] = {}
        self._most_instructions = math.inf

    def run(self, params: Parameters, request: CompileRequest) -> float:
        """Returns the candidate's cost."""
        try:
            transformation = Transformation(request).apply()
            digest = hashlib.sha256(transformation.schedule.text().encode()).digest()
            # Tiles beyond a loop's size all give the same module.
            if digest not in self._seen:
                self._seen[digest] = self._try(transformation)
            trial, cost = self._seen[digest]
        except (InputError, InternalError) as error:
            self.errors.append(error)
            trial, cost = Trial(params={}, error=str(error)), math.inf
        self.log.append(trial.model_copy(update={"params": params}))
        return cost

    def _try(self, transformation: Transformation) -> tuple[Trial, float]:
        try:
            contender = self._contend(transformation)
        except DroppedError as dropped:
            return Trial(params={}, error=str(dropped)), dropped.cost
        self.leaders = sorted([*self.leaders, contender], key=lambda found: found.cost)[:FINALISTS]
        return Trial(params={}, median_s=contender.median_s), contender.cost

    def _contend(self, transformation: Transformation) -> Contender:
        schedule, instructions = transformation.schedule, 0
        if isinstance(schedule, Scheduled):
            instructions = _vector_instructions(schedule.module, transformation.target)
        if instructions > self._most_instructions:
            raise DroppedError(f"not compiled: it unrolls to about {instructions} instructions")
        candidate = Candidate(transformation, self._judges)
        require_timeable(candidate)
        timer = candidate.judge.bench.timer(candidate.kernel)
        if not self.leaders:
            self._most_instructions = max(MOST_INSTRUCTIONS, 2 * instructions)
            candidate.verify()
            with self._exclusive():
                samples = in_turns({"only": timer}, TRIAL_S, self._threads)["only"]
            return Contender(candidate, timer, samples.median_s, 1)
        best = self.leaders[0]
        self._glance(timer, best)
        candidate.verify()
        seconds = max(TRIAL_S, 2 * best.median_s)
        timers = {"new": timer, "best": best.timer}
        with self._exclusive():
            both = in_turns(timers, seconds, self._threads, same_pool=timers)
        ratio = both["new"].over(both["best"]).value
        return Contender(candidate, timer, both["new"].median_s, ratio * best.cost)

    def _glance(self, timer: Timer, best: Contender) -> None:
        """Judges by the better of two looks, since noise only ever slows a kernel down."""
        calls, slowdown = math.ceil(GLANCE_S / best.median_s), math.inf
        new, old = (uninterrupted(found, self._threads) for found in (timer, best.timer))
        with self._exclusive():
            for _ in range(2):
                slowdown = min(slowdown, new(calls) / old(calls))
                if not HOPELESS < slowdown < 10 * HOPELESS:
                    break
        if slowdown > HOPELESS:
            reason = f"dropped early: about {slowdown:.1f} times slower than the best so far"
            raise DroppedError(reason, slowdown * best.cost)


def _vector_instructions(module: ir.Module, target: Target) -> int:
    elements = 0.0
    for op in walk(module.operation):
        types = (value.type for value in (*op.operands, *op.results))
        sizes = [math.prod(type_.shape) for type_ in types if isinstance(type_, ir.VectorType)]
        if op.name == "vector.contract":
            elements += math.prod(vector_contraction(op).sizes)
        elif op.name in TRANSFERS or is_arithmetic(op.name):
            elements += max(sizes, default=0)
    return round(elements / target.lanes)

from collections import Counter
from random import Random

from tests.fuzz.cases import Case, Outcome, check, draw_case, shrink
from tests.fuzz.statements import draw_program
from tests.support import oracle
from tests.support.constants import FORMS
from tests.support.oracle_main import DTYPES
from tilewright.schedule.steps.shared import slicing
from tilewright.strategy.steps import STEP_TYPES

# `python -m tests.fuzz` runs thousands.
CASES = 100


def run(seeds, **options):
    events = Counter()
    for seed in seeds:
        case = draw_case(seed)
        outcome = check(case, **options)
        command = f"python -m tests.fuzz --cases 1 --seed {seed}"
        assert outcome.kind is None, f"{outcome.message}\n{case}\nfor a smaller case: {command}"
        events.update(outcome.events)
    return events


def test_random_programs_under_random_strategies_equal_the_reference():
    events = run(range(CASES))
    assert events["verification passed"] > 0.9 * CASES
    drawn = STEP_TYPES.keys() - {"script"}  # Scripts come from `--convert`.
    assert len({name for name in drawn if events[name]}) >= len(drawn) - 4
    assert events["changed and verified"] > 0.7 * CASES


def test_every_type_and_every_form_of_constant_is_drawn():
    variables = [it for seed in range(2 * CASES) for it in draw_program(Random(seed)).variables]
    assert {variable.element for variable in variables} == DTYPES.keys()
    assert {variable.form for variable in variables} == {None, *FORMS}


def test_mlir_computes_the_same_from_a_sample():
    oracle.require_mlir()
    assert run(range(1000, 1012), with_mlir=True)["run by MLIR"] >= 9


def test_a_planted_fault_is_found(monkeypatch):
    monkeypatch.setattr(slicing, "shift_index", lambda index_op, offset: None)
    cases = (draw_case(seed) for seed in range(2 * CASES))
    faults = (check(case).kind for case in cases if "linalg.index" in str(case))
    assert next(filter(None, faults)).startswith("VerificationError")


def test_shrinking_keeps_only_what_the_fault_needs():
    def judge(case):
        return Outcome("planted" if "vectorize" in str(case.strategy) else None)

    steps = [{"tile": {"sizes": [2]}}, {"vectorize": {"along": 0}}, {"generalize": {}}]
    program = next(
        case.program for case in map(draw_case, range(9)) if len(case.program.statements) > 2
    )
    small, _ = shrink(Case(program, {"steps": steps}, threads=2), Outcome("planted"), judge)
    assert small.strategy == {"steps": [{"vectorize": {}}]}
    assert (len(small.program.statements), small.threads) == (1, 1)

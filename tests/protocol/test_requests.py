import json

import pytest

from tilewright.errors import InputError, InternalError
from tilewright.protocol import CompareRequest, CompileRequest, Problem, build_request


def test_a_request_survives_being_stored_as_json():
    request = build_request(
        CompileRequest,
        ir="",
        strategy={"steps": ["vectorize"]},
        params={"a": 1, "b": 1.0, "c": True, "d": "f32"},
        inputs={"0": {"shape": [2, 3]}, "1": {"value": 3}},
        benchmark=False,
        entry=None,
    )
    again = CompileRequest.model_validate_json(request.model_dump_json(exclude_unset=True))
    assert again == request
    assert [type(value) for value in again.params.values()] == [int, float, bool, str]
    assert (again.benchmark, again.inputs[0].shape) == (None, [2, 3])


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"stratgy": "gemm"}, "did you mean `strategy`?"),
        ({"strategy": 3}, "YAML text, the same as an object, or a library name"),
        ({"strategy": "gemm", "flags": ["vectorize"]}, "not both"),
        ({"params": {"M": "4x4xf32>, %b: f32"}}, "a boolean or one word"),
        ({"params": {"M": float("nan")}}, "finite"),
        ({"params": {"a b": 1}}, "cannot name a parameter"),
        ({"threads": 0}, "`threads` must be at least 1"),
        ({"emit": ["assm"]}, "did you mean `asm`?"),
        ({"inputs": {"0": {"range": [2, 1]}}}, "[lowest, highest]"),
        ({"inputs": {"0": {"range": [1, 2], "value": 1}}}, "not both"),
        ({"benchmark": {"seconds": 0}}, "must be more than 0"),
        ({"expect": {"min_speedup": {"nunpy": 1}}}, "did you mean `numpy`?"),
    ],
)
def test_a_bad_field_is_explained(fields, message):
    with pytest.raises(InputError) as raised:
        build_request(CompileRequest, ir="", **fields)
    [fault] = raised.value.diagnostics
    assert (fault.source, message in fault.message) == ("request", True), fault.message


def test_a_comparison_needs_a_strategy():
    with pytest.raises(InputError, match="`strategies` must have at least 1 item"):
        build_request(CompareRequest, ir="", strategies={})


def test_bad_input_is_a_422_and_anything_else_a_500():
    problem = Problem.of(InputError.at("ir", "wrong\nmend it", 3, 5), {"ir": "a.mlir"})
    assert (problem.status, problem.detail) == (422, "a.mlir:3:5: wrong\n  mend it")
    assert json.loads(problem.model_dump_json())["diagnostics"] == [
        {"source": "ir", "message": "wrong\nmend it", "line": 3, "column": 5}
    ]
    assert Problem.of(InternalError("ours")).status == 500

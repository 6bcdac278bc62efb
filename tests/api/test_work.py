"""The POST routes, through a real server and real children."""

import json

import pytest

from tests.support.requests import COMPILE, TILED, TRANSFORM
from tests.support.service import problem

IR, PARAMS = TRANSFORM["ir"], json.dumps(TRANSFORM["params"])


def post_form(client, route, *fields):
    """A field is (name, text) or (name, file name, content), as curl's -F sends them."""
    parts = [(name, rest if len(rest) == 2 else (None, *rest)) for name, *rest in fields]
    return client.post(route, files=[(name, tuple(part)) for name, part in parts])


def test_transform_returns_the_ir_and_a_report(client):
    body = client.post("/v1/transform", json=TRANSFORM).raise_for_status().json()
    assert body["ir"].count("scf.for") == 2
    assert [(step["step"], step["line"], step["applied"]) for step in body["steps"]] == [
        ("tile", 2, 1)
    ]
    assert "verification" not in body


def test_compile_verifies_and_benchmarks(client):
    request = COMPILE | {"expect": {"max_seconds": 1000, "min_gflops": 1e9}}
    body = client.post("/v1/compile", json=request).raise_for_status().json()
    assert body["verification"]["status"] == "passed"
    assert body["benchmark"]["median_s"] > 0
    assert {row["name"]: row["passed"] for row in body["expectations"]} == {
        "max_seconds": True,
        "min_gflops": False,
    }


def test_a_threaded_kernel_runs_in_the_confined_child(client):
    strategy = "steps: [{tile: {sizes: [2], loop: parallel}}]"
    request = COMPILE | {"strategy": strategy, "threads": 2}
    body = client.post("/v1/compile", json=request).raise_for_status().json()
    assert body["verification"]["status"] == "passed"
    assert body["machine"]["threads"] == 2


def test_compare_names_a_forms_strategies_after_their_files(client):
    response = post_form(
        client,
        "/v1/compare",
        ("ir", IR),
        ("params", PARAMS),
        ("benchmark", '{"seconds": 0.02}'),
        ("strategies", "illegal.yaml", "steps: [{tile: {sizes: [1, 1, 1, 1]}}]"),
        ("strategies", "tiled.yaml", TILED),
    )
    legal, illegal = response.raise_for_status().json()["results"]
    assert (legal["name"], legal["result"]["verification"]["status"]) == ("tiled", "passed")
    assert (illegal["name"], illegal["error"]["status"]) == ("illegal", 422)


def test_tune_returns_a_strategy_and_its_trials(client):
    strategy = "search: {m: [2, 4]}\nsteps: [{tile: {sizes: [$m]}}]"
    request = COMPILE | {"strategy": strategy, "budget_s": 1}
    body = client.post("/v1/tune", json=request).raise_for_status().json()
    assert body["result"]["verification"]["status"] == "passed"
    assert body["trials"][0]["params"]["m"] in (2, 4)
    assert "tile" in body["strategy"]


def test_a_form_saved_on_windows_gives_what_json_gives(client):
    def on_windows(text):
        return text.replace("\n", "\r\n").encode("utf-8-sig")

    from_form = post_form(
        client,
        "/v1/transform",
        ("ir", "a.mlir", on_windows(IR)),
        ("strategy", "a.yaml", on_windows(TILED)),
        ("params", "a.json", on_windows(PARAMS)),
        ("emit", "steps"),
    )
    from_json = client.post(
        "/v1/transform",
        content=on_windows(
            json.dumps(TRANSFORM | {"emit": ["steps"], "names": {"ir": "a.mlir"}}, indent=2)
        ),
        headers={"Content-Type": "application/json; charset=utf-8"},
    )
    assert from_form.raise_for_status().json() == from_json.json()


def test_an_error_names_the_uploaded_file_and_its_line(client):
    response = post_form(
        client,
        "/v1/transform",
        ("ir", "matmul.mlir", IR),
        ("strategy", "mine.yaml", "steps:\n  - tyle: {sizes: [2]}"),
        ("params", PARAMS),
    )
    body = problem(response, 422)
    assert body["detail"].startswith("mine.yaml:2:5: ")
    assert "did you mean `tile`?" in body["detail"]
    assert (body["diagnostics"][0]["source"], body["diagnostics"][0]["line"]) == ("strategy", 2)


@pytest.mark.parametrize(
    "faulty",
    [
        "%result = arith.divsi %number, %zero : i32",
        "%result = memref.load %buffer[%eight] : memref<8xi32>",
        "memref.dealloc %heap : memref<i32>  %result = memref.load %heap[] : memref<i32>",
        "%result = func.call @f(%zero, %eight, %buffer) : (i32, index, memref<8xi32>) -> i32",
    ],
    ids=["division by zero", "out of bounds", "use after free", "endless recursion"],
)
def test_a_program_that_faults_is_a_422_at_its_line(client, faulty):
    ir = f"""func.func @f(%zero: i32, %eight: index, %buffer: memref<8xi32>) -> i32 {{
      %number = arith.constant 7 : i32
      %heap = memref.alloc() : memref<i32>
      {faulty}
      return %result : i32
    }}"""
    request = {"ir": ir, "entry": "f", "inputs": {"0": {"value": 0}, "1": {"value": 8}}}
    assert client.post("/v1/transform", json={"ir": ir, "entry": "f"}).status_code == 200
    [diagnostic] = problem(client.post("/v1/compile", json=request), 422)["diagnostics"]
    assert (diagnostic["source"], diagnostic["line"]) == ("ir", 4)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b'{"ir":\n oops}', "request:2:2: the body is not valid JSON"),
        (b"", "not valid JSON"),
        (b"[]", "must be a mapping"),
        (b"{}", "`ir` is missing"),
        (b'{"ir": "", "stratgy": "auto"}', "did you mean `strategy`?"),
        (b'{"ir": "", "threads": 0}', "`threads` must be at least 1"),
        (b'{"ir": "", "params": {"M": NaN}}', "not valid JSON"),
        (b'{"ir": "\\ud800"}', "not valid JSON"),
        (b"[" * 10_000, "recursion limit"),
        (b'{"emit": [' + b"1," * 100_000 + b"1]}", "TILEWRIGHT_MAX_STRATEGY_NODES"),
        ("{}".encode("utf-16"), "line 1 of the body is not UTF-8 text"),
        (b'{"ir": "", "cpu": "z80"}', "no living worker has the CPU `z80`"),
        (b'{"ir": "", "benchmark": {"seconds": 1e6}}', "TILEWRIGHT_TIMEOUT_S"),
        (b'{"ir": "", "strategy": "../pyproject"}', "the library has no strategy"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_json_is_explained(client, body, message):
    headers = {"Content-Type": "application/json"}
    response = client.post("/v1/compile", content=body, headers=headers)
    assert message in problem(response, 422)["detail"]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ([("ir", IR), ("params", "M=24")], "`params` is not valid JSON"),
        ([("ir", IR), ("ir", IR)], "`ir` more than once"),
        ([("ir", IR), ("stratgy", "auto")], "did you mean `strategy`?"),
        ([("ir", IR), ("strategy", "gemm.yaml")], "-F strategy=@FILE"),
        ([("ir", "a.mlir", b"//\n// caf\xe9")], "line 2 of `ir` is not UTF-8 text"),
        ([("ir", "a.mlirbc", b"ML\xefR\x00")], "a.mlirbc"),
    ],
)
def test_a_bad_form_is_explained(client, fields, message):
    assert message in problem(post_form(client, "/v1/transform", *fields), 422)["detail"]


@pytest.mark.parametrize("content_type", ["multipart/form-data", "multipart/form-data; boundary=x"])
def test_a_malformed_form_is_explained(client, content_type):
    response = client.post("/v1/transform", content="?!", headers={"Content-Type": content_type})
    assert "malformed" in problem(response, 422)["detail"]


def test_another_content_type_is_a_415(client):
    assert "curl" in problem(client.post("/v1/transform", data={"ir": IR}), 415)["detail"]


def test_a_budget_past_the_limit_is_refused(client):
    response = client.post("/v1/tune", json=COMPILE | {"budget_s": 1e6})
    assert "TILEWRIGHT_MAX_BUDGET_S" in problem(response, 422)["detail"]

from tests.support.service import problem
from tests.support.transforming import matmul
from tilewright import strategy


def test_the_library_is_listed_with_its_texts(client):
    listed = {entry["name"]: entry for entry in client.get("/v1/strategies").json()}
    assert listed.keys() >= {"auto", "gemm", "register-tile"}
    assert listed["gemm"]["yaml"] == strategy.library.text("gemm")
    assert client.get("/v1/strategies/gemm").json() == listed["gemm"]


def test_a_name_outside_the_library_is_a_404(client):
    assert "did you mean `gemm`?" in problem(client.get("/v1/strategies/gem"), 404)["detail"]
    problem(client.get("/v1/strategies/..%2Fpyproject"), 404)


def test_validation_returns_the_strategy_as_understood(client):
    request = {"strategy": "steps: [{tile: {sizes: [$m]}}]", "params": {"m": 7}}
    body = client.post("/v1/strategies/validate", json=request).raise_for_status().json()
    assert body["valid"]
    assert strategy.load(body["strategy"]).steps[0].sizes == [7]


def test_validation_reads_op_definitions(client):
    text = "steps: []\nops: |\n  def f(A: f32(M)) -> (B: f32(M)) {\n    B(m) = nonsense(A(m));\n  }"
    response = client.post("/v1/strategies/validate", json={"strategy": text})
    [diagnostic] = problem(response, 422)["diagnostics"]
    assert (diagnostic["source"], diagnostic["line"]) == ("strategy", 4)


def test_conversion_both_ways(client):
    route, program = "/v1/strategies/convert", matmul(8, 8, 8)
    steps = "version: 1\nsteps:\n  - tile: {match: linalg.matmul, sizes: [4]}\n"
    request = {"strategy": steps, "to": "transform", "program": program}
    text = client.post(route, json=request).raise_for_status().json()["strategy"]
    assert "tile_using_for %matmul tile_sizes [4]" in text
    form = {"strategy": ("a.mlir", text), "to": (None, "yaml")}
    assert client.post(route, files=form).raise_for_status().json()["strategy"] == steps
    response = client.post(route, json={"strategy": "steps: [inline]", "to": "transform"})
    assert "`inline` has no counterpart" in problem(response, 422)["diagnostics"][0]["message"]


def test_the_schema_is_served(client):
    assert client.get("/v1/schema/strategy").json() == strategy.json_schema()

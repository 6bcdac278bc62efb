"""Programs that are cut into kernels, as users see them."""

import ctypes
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tilewright
from tests.support import oracle
from tests.support.networks import ROWS, layers, line_of, run_layers
from tilewright import pipeline
from tilewright.errors import InputError, VerificationError
from tilewright.frontends.weights import save
from tilewright.graph import driver
from tilewright.ir.edit import replace, walk
from tilewright.pipeline import kernel_tasks
from tilewright.protocol import CompileRequest, TuneRequest
from tilewright.runtime import linking
from tilewright.tuning import tune
from tilewright.verify.verifier import Verifier

TEXT, WEIGHTS = layers([48, 64, 64, 64])
FIRST, LATER = "matmul_relu_8x64x48", "matmul_relu_8x64x64"
X = np.random.default_rng(1).normal(size=(ROWS, 48)).astype("f4")
SECOND_MATMUL = line_of(TEXT, "linalg.matmul", 1)
TILES = [{"tile": {"match": "linalg.matmul", "sizes": [2, 16, 1]}}, "vectorize"]


def assert_runs_right(model):
    np.testing.assert_allclose(model(X), run_layers(X, WEIGHTS), atol=1e-5)


def test_a_model_is_right_and_lists_its_kernels():
    model = tilewright.compile(TEXT, weights=WEIGHTS)
    assert model.verification.status == "passed"
    assert [(it.name, it.calls) for it in model.kernels] == [(FIRST, 1), (LATER, 2)]
    assert f"ir:{line_of(TEXT, 'linalg.matmul', 2)}" in model.kernels[1].sources
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(assert_runs_right, [model] * 200))


def test_weights_are_packed_once_and_a_run_takes_no_new_memory():
    class Usage(ctypes.Structure):
        _fields_ = [(f"field{n}", ctypes.c_size_t) for n in range(10)]

    model = tilewright.compile(TEXT, weights=WEIGHTS)
    init, run = model.ir.split("func.func private @net.init")[1].split("func.func @net(")
    assert init.count(".prepare(") == 3 and ".prepare(" not in run
    assert run.count("memref.alloc") == 2  # The result and the arena.
    usage, timer = ctypes.CDLL(None).mallinfo2, model.timer(X)
    usage.restype = Usage
    timer(2)
    before = usage()
    timer(2000)
    assert abs(usage().field7 - before.field7) + abs(usage().field4 - before.field4) < 4096


def test_the_returned_ir_and_strategy_can_be_posted_again():
    result = tilewright.transform(TEXT, weights=WEIGHTS, emit=["asm"])
    again = tilewright.transform(TEXT, result.strategy, weights=WEIGHTS, emit=["asm"])
    assert (again.ir, again.asm, again.strategy) == (result.ir, result.asm, result.strategy)
    assert_runs_right(tilewright.compile(result.ir, "steps: []", weights=WEIGHTS))
    oracle.assert_accepted(result.ir)


def test_an_entry_takes_its_kernel_by_name_or_wildcard_and_the_others_get_auto():
    strategy = {"kernels": {"matmul_*": "register-tile", LATER: {"steps": TILES}}}
    result = tilewright.transform(TEXT, strategy, weights=WEIGHTS)
    first, later = (it.strategy for it in result.kernels)
    assert "sizes: [2, 16, 1]" in later and "sizes: [2, 16, 1]" not in first
    assert "promote" not in first
    only = tilewright.compile(TEXT, {"kernels": {FIRST: {"steps": []}}}, weights=WEIGHTS)
    assert "steps: []" in only.kernels[0].strategy and "promote" in only.kernels[1].strategy
    assert_runs_right(only)


@pytest.mark.parametrize(
    ("strategy", "words"),
    [
        ("kernels:\n  matmul_relu_8x64x46: gemm", "strategy:2:3: .* no kernel.*\n.*did you mean"),
        ('kernels:\n  "*": gemm\n  "m*": gemm', "strategy:3:3: .* other entries take"),
        ('kernels: {"*": gem}', "did you mean `gemm`"),
        ('steps: [auto]\nkernels: {"*": gemm}', "takes the place of `steps`"),
        ('kernels: {"*": gemm}\nkeep_markers: true', "2:15: .* needs the program whole"),
        (
            f"kernels:\n  {LATER}:\n    steps:\n      - generalize: {{match: linalg.fill}}\n\n"
            "      - split_reduction: {match: linalg.matmul, loop: 0, factor: 2}",
            f"strategy:6:9: in the kernel {LATER}: step 2 .* at ir:{SECOND_MATMUL}:",
        ),
    ],
)
def test_a_faulty_entry_is_named_with_its_place(strategy, words):
    with pytest.raises(InputError, match=words):
        tilewright.transform(TEXT, strategy, weights=WEIGHTS)


def test_the_profile_names_each_kernels_share_and_distance_from_the_peak():
    request = CompileRequest(ir=TEXT, weights=WEIGHTS, benchmark={"seconds": 0.02})
    kernels = pipeline.compile(request).kernels
    assert 0 < sum(it.share for it in kernels) <= 1.1
    for kernel, terms in zip(kernels, (48, 64), strict=True):
        operations = ROWS * 64 * (2 * terms + 2)
        assert kernel.gflops == pytest.approx(operations / kernel.median_s / 1e9)
        touched = 4 * (ROWS * terms + terms * 64 + ROWS * 64)
        assert kernel.intensity == pytest.approx(operations / touched, rel=0.05)


def test_one_kernel_is_worked_on_alone_with_its_own_weights():
    alone = tilewright.compile(TEXT, {"steps": TILES}, weights=WEIGHTS, kernel=FIRST)
    own = {name: WEIGHTS[name] for name in ("layer0.weight", "layer0.bias")}
    np.testing.assert_allclose(alone(X), run_layers(X, own), atol=1e-5)
    assert [it.name for it in alone.kernels] == [FIRST]
    with pytest.raises(InputError, match=r"no kernel `matmul_relu_8x64`\n.*matmul_relu_8x64x"):
        tilewright.transform(TEXT, weights=WEIGHTS, kernel="matmul_relu_8x64")


@pytest.mark.parametrize("kernel", [LATER, None])
def test_tuning_gives_a_strategy_for_the_same_request(kernel, cache_dir):
    tuned = tune(TuneRequest(ir=TEXT, weights=WEIGHTS, kernel=kernel, budget_s=1))
    assert ("kernels:" in tuned.strategy) == (kernel is None)
    assert (
        tilewright.transform(TEXT, tuned.strategy, weights=WEIGHTS, kernel=kernel).ir
        == tuned.result.ir
    )


def test_a_second_compilation_does_nothing_again_but_new_weights_are_checked(monkeypatch):
    tilewright.compile(TEXT, weights=WEIGHTS)
    verified, verify = [], Verifier.verify
    monkeypatch.setattr(kernel_tasks, "perform", None)
    monkeypatch.setattr(Verifier, "verify", lambda *a, **k: verified.append(1) or verify(*a, **k))
    assert_runs_right(tilewright.compile(TEXT, weights=WEIGHTS))
    assert not verified
    tilewright.compile(TEXT, weights=layers([48, 64, 64, 64], seed=5)[1])
    assert verified == [1]


def test_weights_are_prepared_only_for_code_that_runs(monkeypatch):
    prepared, prepare = [], linking.prepared_weights
    monkeypatch.setattr(linking, "prepared_weights", lambda *a: prepared.append(1) or prepare(*a))
    request = CompileRequest(ir=TEXT, weights=WEIGHTS, benchmark=False)
    assert {pipeline.compile(request).verification.status for _ in range(2)} == {"passed"}
    assert len(prepared) == 1
    tilewright.compile(TEXT, weights=WEIGHTS)
    assert len(prepared) == 2


def test_a_wrong_kernel_is_named(monkeypatch):
    convert = kernel_tasks.convert

    def without_the_relu(module, function):
        for op in [op for op in walk(function) if op.name == "arith.maximumf"]:
            replace(op, [op.operands[0]])
        return convert(module, function)

    monkeypatch.setattr(kernel_tasks, "convert", without_the_relu)
    with pytest.raises(VerificationError, match="in the kernel matmul_relu_"):
        tilewright.compile(TEXT, weights=WEIGHTS)


def test_right_kernels_that_are_joined_wrongly_are_caught(monkeypatch):
    def swapped(self, call, convention, add=driver.Driver._add):
        if call is self.plan.calls[1]:
            call.inputs[-1] = self.plan.calls[2].inputs[-1]
        add(self, call, convention)

    monkeypatch.setattr(driver.Driver, "_add", swapped)
    with pytest.raises(VerificationError, match="the kernels together"):
        tilewright.compile(TEXT, weights=WEIGHTS)


def test_a_fault_at_run_time_is_at_the_line_of_the_call_that_made_it():
    lookup = """%e{0} = tensor.empty() : !x
    %r{0} = linalg.map ins(%i{0} : !i) outs(%e{0} : !x) (%n: index, %o: f32) {{
      %v = tensor.extract %table[%n] : !x
      linalg.yield %v : f32
    }}"""
    text = f"""!x = tensor<8xf32>
    !i = tensor<8xindex>
    func.func @f(%table: !x, %i0: !i, %i1: !i) -> (!x, !x) {{
      {lookup.format(0)}
      {lookup.format(1)}
      return %r0, %r1 : !x, !x
    }}"""
    model = tilewright.compile(text)
    assert [it.calls for it in model.kernels] == [2]
    with pytest.raises(
        InputError, match=f"ir:{line_of(text, 'tensor.extract', 1)}:.*out of bounds"
    ):
        model(np.zeros(8, "f4"), np.arange(8), np.arange(8) + 1)


def test_results_may_be_arguments_constants_or_each_other():
    text = """!x = tensor<2x3xf32>
    func.func @f(%x: !x, %by: f32) -> (!x, !x, tensor<6xf32>, !x) {
      %c = arith.constant dense<[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]> : !x
      %square = arith.mulf %c, %c : !x
      %factor = tensor.splat %by : !x
      %y = arith.mulf %x, %factor : !x
      %flat = tensor.collapse_shape %y [[0, 1]] : !x into tensor<6xf32>
      return %x, %y, %flat, %square : !x, !x, tensor<6xf32>, !x
    }"""
    model, x = tilewright.compile(text), np.ones((2, 3), "f4")
    for _ in range(2):
        results = model(x, 3)
        assert [it.sum() for it in results] == [6, 18, 18, 91]
        for result in results:
            result[...] = 0


def test_a_model_is_exported_with_its_weights_prepared():
    exported = pipeline.export(CompileRequest(ir=TEXT, weights=WEIGHTS), "net")
    assert exported.verification.status == "passed"
    assert len(exported.files[".o"]) < 2 * sum(it.nbytes for it in WEIGHTS.values())


def test_with_no_entry_under_kernels_all_get_auto():
    texts = (tilewright.transform(TEXT, it, weights=WEIGHTS).ir for it in ("kernels: {}", "auto"))
    assert len(set(texts)) == 1


def test_weights_that_nothing_takes_get_a_remark_and_their_path_may_be_text(tmp_path):
    save(WEIGHTS, path := tmp_path / "weights.safetensors")
    assert not tilewright.transform(TEXT, "steps: []", weights=str(path)).remarks
    [remark] = tilewright.transform(pipeline.WARM_UP_IR, "steps: []", weights=path).remarks
    assert "`weights` changes nothing" in remark

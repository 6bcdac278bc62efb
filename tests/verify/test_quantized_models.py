"""Two right runs of a deep quantized model differ everywhere. Faults must show all the same."""

import numpy as np
import pytest

import tilewright
from tests.support.importing import onnx_file
from tilewright.errors import VerificationError
from tilewright.frontends.importing import passes
from tilewright.graph import driver
from tilewright.ir.edit import replace, walk
from tilewright.pipeline import kernel_tasks
from tilewright.verify.observation import Observation
from tilewright.verify.reference import Work
from tilewright.verify.tolerance import Expected

DEPTH, WIDTH = 3, 32
LAYER = """q{0}, s{0}, z{0} = DynamicQuantizeLinear(x{0}) i{0} = MatMulInteger(q{0}, w{0}, z{0})
    f{0} = Cast<to = 1>(i{0}) m{0} = Mul(f{0}, s{0}) n{0} = Mul(m{0}, c{0}) x{1} = Tanh(n{0}) """


def network(folder, name="g"):
    random, weights = np.random.default_rng(0), {}
    for n in range(DEPTH):
        weights[f"w{n}"] = random.integers(-127, 128, (WIDTH, WIDTH), np.int8)
        weights[f"c{n}"] = random.uniform(0.002, 0.003, WIDTH).astype("f4")
    body = "".join(LAYER.format(n, n + 1) for n in range(DEPTH))
    type_ = f"float[{WIDTH},{WIDTH}]"
    return onnx_file(folder, f"({type_} x0) => ({type_} x{DEPTH}) {{[{name}] {body}}}", weights)


def test_the_model_as_it_is_passes(tmp_path):
    assert tilewright.compile(network(tmp_path)).verification.status == "passed"


def test_a_kernel_that_is_off_by_less_than_a_level_is_caught(tmp_path, monkeypatch):
    convert = kernel_tasks.convert

    def rounding_down(module, function):
        for op in [op for op in walk(function) if op.name == "math.roundeven"]:
            replace(op, [op.operands[0]])
        return convert(module, function)

    monkeypatch.setattr(kernel_tasks, "convert", rounding_down)
    with pytest.raises(VerificationError, match="in the kernel"):
        tilewright.compile(network(tmp_path))


def test_a_layer_that_gets_anothers_scales_is_caught(tmp_path, monkeypatch):
    def mixed_up(self, call, convention, add=driver.Driver._add):
        alike = [it for it in self.plan.calls if it.kernel is call.kernel and not it.is_fixed]
        for number, tensor in enumerate(call.inputs if call in alike[1:2] else ()):
            if tensor.is_fixed and str(tensor.type).endswith(f"{WIDTH}xf32>"):
                call.inputs[number] = alike[0].inputs[number]
        add(self, call, convention)

    monkeypatch.setattr(driver.Driver, "_add", mixed_up)
    with pytest.raises(VerificationError, match="the kernels together"):
        tilewright.compile(network(tmp_path))


def test_a_faulty_import_of_one_layer_is_caught(tmp_path, monkeypatch):
    run = passes.run
    monkeypatch.setattr(passes, "run", lambda *a, **k: run(*a, **k).replace("h.tanh", "h.atan", 1))
    with pytest.raises(VerificationError, match="imported wrongly"):
        tilewright.compile(network(tmp_path, "faulty"))


def test_noise_excuses_only_errors_of_its_own_size_in_a_quantized_whole():
    random = np.random.default_rng(0)
    exact = random.normal(size=100_000).astype("f4")

    def noisy(size):
        return exact + random.normal(0, size, exact.shape).astype("f4")

    def passes_with(found, quantizes=True, pools=True):
        reference = Observation({"y": exact}, work=Work(quantizes=quantizes))
        variants = (Observation({"y": noisy(0.01)}) for _ in range(4))
        return not Expected(reference, variants).judge(Observation({"y": found}), pools=pools).fault

    assert passes_with(noisy(0.01))
    assert not passes_with(noisy(0.01), pools=False)
    assert not passes_with(noisy(0.01), quantizes=False)
    assert not passes_with(noisy(0.03))
    assert not passes_with(exact + 0.03)
    assert not passes_with(np.where(np.arange(exact.size) == 7, exact + 0.2, exact))

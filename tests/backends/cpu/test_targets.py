"""Each target's own machine code: run under qemu where that can, and else inspected."""

import re
import subprocess

import pytest

from tests.fuzz.cases import draw_case
from tests.support import qemu
from tests.support.checking import check
from tests.support.examples import example
from tests.support.kernels import parse
from tests.support.transforming import matmul, transformed
from tests.support.verifying import verifier_of
from tilewright import runtime, targets
from tilewright.errors import LimitError, UnverifiedError, VerificationError
from tilewright.frontends.text import read
from tilewright.protocol import InputSpec

BYTES = example("kernels/matmul_i8", M=13, K=24, N=70)
SOFTMAX = example("kernels/softmax", M=5, N=77)
KERNELS = {
    "dense": example("kernels/dense_relu", M=13, K=9, N=70),
    "bytes": BYTES,
    "softmax": SOFTMAX,
    "f16": matmul(7, 5, 19).replace("f32", "f16"),
    "bf16": SOFTMAX.replace("f32", "bf16"),
}


def compiled(text, name, strategy="auto", threads=1):
    module = read(transformed(text, strategy, target=name, threads=threads).ir, {}).module
    return module, runtime.compile_object(module, None, targets.named(name), threads)


def verify_under_qemu(text, name, folder, strategy="auto", threads=1, inputs=None):
    module, code = compiled(text, name, strategy, threads)
    specs = {number: InputSpec(**spec) for number, spec in (inputs or {}).items()}
    return verifier_of(text, specs).verify(module, qemu.UnderQemu(code, folder))[0].status


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("name", ["x86-64", "x86-64-v3", "neoverse-n1"])
def test_a_kernel_is_right_on_a_cpu_that_has_no_more_than_its_target(name, kernel, tmp_path):
    assert verify_under_qemu(KERNELS[kernel], name, tmp_path) == "passed"


@pytest.mark.parametrize("name", ["x86-64-v2", "cortex-a72", "neoverse-v2"])
def test_bytes_of_mixed_signs_on_three_threads(name, tmp_path):
    text = example("kernels/matmul_i8", M=13, K=24, N=70)
    mixed = transformed(text, ["generalize"]).ir.replace("arith.extsi", "arith.extui", 1)
    steps = [{"tile": {"sizes": [4, 16], "loop": "parallel"}}, {"tile": {"sizes": [0, 0, 8]}}]
    assert verify_under_qemu(mixed, name, tmp_path, [*steps, "vectorize"], 3) == "passed"


def test_bytes_for_arm_are_right_in_emulation():
    check(BYTES, "auto", target="neoverse-n1")


def test_a_wrong_kernel_is_noticed_under_qemu(tmp_path):
    module, code = compiled(SOFTMAX.replace("dimension(1)", "dimension(0)"), "neoverse-n1")
    with pytest.raises(VerificationError):
        verifier_of(SOFTMAX).verify(module, qemu.UnderQemu(code, tmp_path))


def test_random_programs_on_aarch64(tmp_path):
    passed = 0
    for case in map(draw_case, range(12)):
        text, inputs = case.program.write()
        try:
            verify_under_qemu(text, "neoverse-n1", tmp_path, case.strategy, case.threads, inputs)
        except (LimitError, UnverifiedError):
            continue
        passed += 1
    assert passed >= 10


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("name", ["alderlake", "skylake-avx512", "znver4", "sapphirerapids"])
def test_what_qemu_lacks_is_verified_natively_or_emulated(name, kernel):
    check(KERNELS[kernel], "auto", target=name)


@pytest.mark.parametrize(
    ("name", "kernel", "wanted", "unwanted"),
    [
        ("x86-64", "bytes", r"\tpmaddwd", "ymm"),
        ("x86-64-v3", "bytes", "vpmaddwd.*ymm", "zmm|vpdpbusd"),
        ("alderlake", "bytes", r"\{vex\}\s+vpdpbusd.*ymm", "zmm"),
        ("skylake-avx512", "bytes", "vpmaddwd.*zmm", "vpdpbusd"),
        ("cascadelake", "bytes", "vpdpbusd.*zmm", "vpmaddwd"),
        ("neoverse-n1", "bytes", r"\tsdot.*\.4b\[0\]", "usdot"),
        ("x86-64", "f16", "mulps", "cvtph|__extend|__trunc"),
        ("skylake-avx512", "f16", "vcvtph2ps", "vcvtph2psx|__extend|__trunc"),
        ("sapphirerapids", "f16", "vcvtph2ps", "__extend|__trunc"),
        ("neoverse-n1", "f16", "fcvtl", "__extend|__trunc"),
        # This instruction flushes denormals to zero, which `arith.truncf` does not.
        ("cooperlake", "bf16", "vscalefps.*zmm", "vcvtne2?ps2bf16|__trunc"),
    ],
)
def test_a_target_gets_its_own_instructions_and_no_others(name, kernel, wanted, unwanted):
    assembly = compiled(KERNELS[kernel], name)[1].asm
    assert re.search(wanted, assembly)
    assert not re.search(unwanted, assembly)


@pytest.mark.parametrize("name", targets.NAMED)
def test_llvm_knows_each_named_cpu_and_its_features(name, capfd):
    assert runtime.compile_object(parse(matmul(2, 2, 2)), None, targets.named(name)).asm
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(("name", "per_cycle"), [("neoverse-n1", 2), ("neoverse-v2", 4)])
def test_llvms_model_of_a_neoverse_runs_the_matmul_near_its_peak(name, per_cycle):
    assembly = compiled(matmul(120, 256, 160), name)[1].asm
    blocks = re.split(r"^(?=\.LBB\w+:|\W+ %bb\.)", assembly, flags=re.MULTILINE)
    loops = [block for block in blocks if "Inner Loop Header" in block]
    loop = max(loops, key=lambda block: block.count("fmla"))
    command = [qemu.require("llvm-mca-22"), "-mtriple=aarch64", f"-mcpu={name}", "-iterations=100"]
    report = subprocess.check_output(command, input=loop, text=True)
    cycles = int(re.search(r"Total Cycles: +(\d+)", report)[1]) / 100
    assert "Spill" not in loop
    assert loop.count("fmla") / cycles >= 0.9 * per_cycle

"""Without a GPU the same LLVM module runs on the CPU, and ptxas says what it would take."""

import re

import numpy as np
import pytest

import tilewright
from benchmarks.tutorial import stages
from tests.gpu.cases import CASES, SMALL_TILES, TARGET, steps
from tests.support.checking import check
from tests.support.examples import example
from tests.support.transforming import matmul, transformed
from tilewright import cuda, pipeline, targets
from tilewright.backends.cuda import copies
from tilewright.backends.cuda.emulation import Emulator
from tilewright.cuda import archive
from tilewright.errors import InputError, UnverifiedError, VerificationError
from tilewright.protocol import CompileRequest
from tilewright.schedule.gpu_lowering import barriers

TILED = steps(
    "tile: {sizes: [8, 8], loop: blocks}",
    "tile: {sizes: [0, 0, 8]}",
    "promote: {operands: [0, 1], memory_space: workgroup}",
    "tile: {sizes: [1, 1], loop: threads}",
)


@pytest.fixture(autouse=True)
def without_a_gpu(monkeypatch):
    monkeypatch.setattr(cuda, "find_card", lambda: None)


@pytest.mark.parametrize("name", CASES)
def test_a_program_is_right_and_has_work_for_many_threads(name):
    text, strategy, *params = CASES[name]
    result = check(text, strategy, params=dict(*params), target=TARGET)
    assert result.verification.executor == "emulated"
    assert "one_thread" not in [advice.kind for advice in result.advice]
    launches = [it for kernel in result.kernels for it in kernel.launches]
    assert (max(it.threads for it in launches) > 1) == (name != "one_thread")


@pytest.mark.parametrize(("title", "strategy"), stages("###").items(), ids=stages("###"))
def test_a_stage_of_the_tutorial_is_right(title, strategy):
    name = "matmul_f16" if title == "Tensor cores" else "matmul"
    check(example(f"kernels/{name}", M=128, K=128, N=128), strategy, target=TARGET)


@pytest.mark.parametrize("missing", [0, 1])
def test_either_missing_barrier_fails(missing, monkeypatch):
    """One keeps threads from reading a tile too soon, the other from replacing it too soon."""
    add, added = barriers._add_barrier, []

    def all_but_one(op, barrier):
        added.extend([op] * (op not in added))
        return barriers.Touched() if added.index(op) == missing else add(op, barrier)

    monkeypatch.setattr(barriers, "_add_barrier", all_but_one)
    with pytest.raises(VerificationError):
        check(matmul(8, 32, 8), TILED, target=TARGET)
    assert len(added) >= 2


def test_a_copy_that_is_not_waited_for_fails(monkeypatch):
    wait = copies.wait
    monkeypatch.setattr(copies, "wait", lambda emitter, pending: wait(emitter, pending + 1))
    with pytest.raises(VerificationError):
        check(matmul(32, 64, 32), "gpu-gemm", params=SMALL_TILES, target=TARGET)


def test_a_race_that_the_first_order_hides_fails_in_the_second():
    text = """func.func @f(%last: memref<1xindex>) {
      %zero = arith.constant 0 : index
      scf.forall (%block) in (1) {
        scf.forall (%thread) in (32) {
          memref.store %thread, %last[%zero] : memref<1xindex>
        } {mapping = [#gpu.thread<x>]}
      } {mapping = [#gpu.block<x>]}
      return
    }"""
    with pytest.raises(VerificationError, match="depends on the order in which its threads run"):
        check(text, target=TARGET)


def test_threads_share_work_and_wait_within_any_kind_of_region():
    double = """scf.forall (%thread) in (6) {
      %x = memref.load %m[%block, %thread] : !m
      %y = arith.addf %x, %x : f32
      memref.store %y, %m[%block, %thread] : !m
    } {mapping = [#gpu.thread<x>]}"""
    text = f"""!m = memref<3x6xf32>
    func.func @f(%m: !m, %start: f32) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      scf.forall (%block) in (3) {{
        scf.index_switch %block
        case 1 {{
          {double}
          scf.yield
        }}
        default {{
          memref.store %start, %m[%block, %c1] : !m
        }}
        scf.execute_region {{
          cf.br ^trip(%c0 : index)
        ^trip(%i: index):
          %on = vector.create_mask %block : vector<4xi1>
          %row = vector.mask %on {{
            vector.transfer_read %m[%block, %c1], %start : !m, vector<4xf32>
          }} : vector<4xi1> -> vector<4xf32>
          %sum = vector.reduction <add>, %row : vector<4xf32> into f32
          memref.store %sum, %m[%block, %c0] : !m
          {double}
          %again = arith.cmpi ult, %i, %block : index
          %next = arith.addi %i, %c1 : index
          cf.cond_br %again, ^trip(%next : index), ^end
        ^end:
          scf.yield
        }}
      }} {{mapping = [#gpu.block<x>]}}
      return
    }}"""
    assert check(text, target=TARGET).kernels[0].launches[0].threads > 1


def test_ptxas_tells_registers_spills_and_occupancy_and_nothing_is_timed():
    request = CompileRequest(
        ir=matmul(128, 64, 128), strategy="gpu-gemm", target=TARGET, emit=["asm"]
    )
    result = pipeline.compile(request)
    (launch,) = result.kernels[0].launches
    assert (launch.blocks, launch.threads, launch.occupancy) == (1, 256, 0.25)
    assert 64 < launch.registers <= 128 and launch.shared_bytes >= 3 * 2 * 128 * 16 * 4
    assert result.benchmark is None and "emulated and not timed" in result.remarks[-1]
    assert re.search(r"cp\.async\.cg.*16;", result.asm) and "ld.shared.v4" in result.asm


def test_spills_get_advice():
    strategy = steps(
        "tile: {sizes: [256, 256], loop: blocks}",
        "tile: {sizes: [8, 8], loop: threads}",
        "tile: {sizes: [0, 0, 1]}",
        "vectorize",
    )
    result = check(matmul(256, 4, 256), strategy, target=TARGET)
    assert result.kernels[0].launches[0].spill_bytes > 0
    assert [advice.kind for advice in result.advice] == ["spills"]


@pytest.mark.parametrize("element", ["f16", "bf16"])
@pytest.mark.parametrize("target", ["cuda:sm_80", TARGET])
def test_halves_go_to_the_tensor_cores(element, target):
    text = example("kernels/matmul_f16", M=32, K=32, N=32).replace("xf16", f"x{element}")
    assembly = transformed(text, "auto", target=target, emit=["asm"]).asm
    assert f"mma.sync.aligned.m16n8k16.row.col.f32.{element}.{element}.f32" in assembly
    assert f".target {targets.named(target).cpu}" in assembly


def test_the_librarys_strategy_for_halves_is_right():
    text = example("kernels/matmul_f16", M=40, K=72, N=48)
    check(text, "gpu-gemm-half", params={"bm": 32, "bn": 32, "wm": 16, "wn": 32}, target=TARGET)


def test_the_steps_of_auto_can_be_posted_again():
    text = example("pytorch/conv_block")
    first = transformed(text, "auto", target=TARGET)
    assert transformed(text, first.strategy, target=TARGET).ir == first.ir


def test_work_past_the_limit_of_emulation_is_refused():
    with pytest.raises(UnverifiedError, match="TILEWRIGHT_MAX_EMULATED_OPERATIONS"):
        check(matmul(2560, 2048, 2048), "gpu-gemm", params=SMALL_TILES, target=TARGET)


def test_a_saved_model_is_whole_and_a_damaged_file_is_refused(tmp_path):
    text, path = example("pytorch/mlp_embedded_weights"), tmp_path / "model.zip"
    kernel = tilewright.compile(text, target=TARGET, verify=False)
    path.write_bytes(kernel.saved())
    sources = {name: code.llvm_source for name, code in kernel.parts.items()}
    program, given = cuda.Program(*archive.read(path), Emulator(sources)), np.ones((4, 8), "f4")
    np.testing.assert_allclose(program(given), tilewright.compile(text)(given), atol=1e-6)
    path.write_bytes(kernel.saved()[:-100])
    with pytest.raises(InputError, match="is not a GPU program"):
        cuda.load(path)

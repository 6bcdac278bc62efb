import subprocess
import sys

import pytest

from tests.support.examples import example
from tests.support.kernels import parse
from tests.support.qemu import require
from tilewright import pipeline
from tilewright.backends.llvm.instructions import I32
from tilewright.cli import shared_library
from tilewright.errors import InputError, VerificationError
from tilewright.protocol import CompileRequest
from tilewright.runtime import compile_object
from tilewright.runtime.export import functions
from tilewright.targets import host

LIBRARY_CALL = "steps: [{lower: {match: linalg.matmul, to: library_call}}]"

SCALE = """
memref.global constant @bias : memref<3xf32> = dense<[10.0, 20.0, 30.0]>
func.func @scale(%x: memref<?x3xf32, strided<[?, 1]>>, %by: f32, %negate: i1, %at: i8,
                 %seen: memref<2xi32>) -> (memref<?x3xf32>, f32, i8) {
  %c0 = arith.constant 0 : index
  %rows = memref.dim %x, %c0 : memref<?x3xf32, strided<[?, 1]>>
  %bias = memref.get_global @bias : memref<3xf32>
  %y = memref.alloc(%rows) : memref<?x3xf32>
  %minus = arith.negf %by : f32
  %factor = arith.select %negate, %minus, %by : f32
  scf.forall (%i, %j) in (%rows, 3) {
    %v = memref.load %x[%i, %j] : memref<?x3xf32, strided<[?, 1]>>
    %b = memref.load %bias[%j] : memref<3xf32>
    %p = arith.mulf %v, %factor : f32
    %s = arith.addf %p, %b : f32
    memref.store %s, %y[%i, %j] : memref<?x3xf32>
  }
  %k = arith.index_cast %at : i8 to index
  %seven = arith.constant 7 : i32
  memref.store %seven, %seen[%k] : memref<2xi32>
  return %y, %factor, %at : memref<?x3xf32>, f32, i8
}
"""
PROGRAM = r"""
#include <stdio.h>
#include "next.h"
#include "other.h"

int main(void) {
    const float x[2][4] = {{1, 2, 3, 99}, {4, 5, 6, 99}};
    int32_t seen[2] = {0, 0};
    float *y, factor;
    int64_t rows;
    int8_t at;
    int status = next(x[0], 2, 4, 2.0f, true, 1, seen, &y, &rows, &factor, &at);
    if (status) return puts(next_error(status)) < 0;
    for (int i = 0; i < rows * 3; i++) printf("%g ", y[i]);
    printf("| %g %d %d %d\n", factor, at, seen[0], seen[1]);
    next_free(y);
    puts(other_error(other(x[0], 2, 4, 2.0f, false, -1, seen, &y, &rows, &factor, &at)));
    return 0;
}
"""


def export(text, name, threads=1, target="host"):
    fields = {"strategy": "steps: []", "threads": threads, "target": target, "verify": False}
    return pipeline.export(CompileRequest(ir=text, **fields), name)


def write(folder, name, text, threads=1, target="host"):
    files = export(text, name, threads, target).files
    for ending, content in files.items():
        (folder / f"{name}{ending}").write_bytes(content)
    return files[".h"].decode()


def test_two_kernels_link_into_a_c_program(tmp_path):
    require("gcc")
    # `next` is also the name of a function inside the runtime.
    for name, threads in (("next", 2), ("other", 1)):
        header = write(tmp_path, name, SCALE, threads)
        assert ("-pthread" in header) == (threads > 1)
    (tmp_path / "main.c").write_text(PROGRAM)
    command = "gcc -std=c99 -Wall -Wextra -Werror main.c next.o other.o -lm -pthread -o main"
    subprocess.run(command.split(), cwd=tmp_path, check=True)

    printed = subprocess.run([tmp_path / "main"], capture_output=True, text=True, check=True).stdout

    assert printed.splitlines() == [
        "8 16 24 2 10 18 | -2 1 0 7",
        "ir:20:3: memref.store is out of bounds: index ? is outside dimension 0, of size ?",
    ]


def test_on_an_older_cpu_the_kernel_returns_a_status(tmp_path):
    require("gcc")
    require("qemu-x86_64")
    for name in ("next", "other"):
        write(tmp_path, name, SCALE, target="x86-64-v3")
    (tmp_path / "main.c").write_text(PROGRAM)
    subprocess.run(["gcc", "main.c", "next.o", "other.o", "-lm"], cwd=tmp_path, check=True)
    command = ["qemu-x86_64", "-cpu", "Nehalem", tmp_path / "a.out"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "this CPU lacks one of" in printed and "avx" in printed


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        (SCALE, {"threads": 2, "strategy": "steps: []"}),
        (example("kernels/matmul_dynamic"), {"strategy": "gemm-parallel", "threads": 2}),
        (example("kernels/matmul_dynamic"), {"strategy": LIBRARY_CALL}),
        (example("kernels/softmax", M=3, N=50).replace("f32", "bf16"), {}),
    ],
)
def test_the_object_itself_is_verified(text, fields, monkeypatch):
    request = CompileRequest(ir=text, **fields)
    assert pipeline.export(request, "kernel").verification.status == "passed"
    # A fault in what only the exported object has: it returns without doing anything.
    monkeypatch.setattr(functions, "chosen_variant", lambda builder, targets: I32(-1))
    with pytest.raises(VerificationError):
        pipeline.export(request, "kernel")


@pytest.mark.parametrize(
    "name",
    [
        "my-kernel",
        "2d",
        "",
        "größe",
        "x;",
        "int",
        "free",
        "main",
        "tanh",
        "erff",
        "signbit",
        "size_t",
        "obstack",
        "select",
    ],
)
def test_a_name_that_c_cannot_take_is_refused(name):
    with pytest.raises(InputError, match="cannot name"):
        export("func.func @f() { return }", name)


def test_printing_is_refused():
    text = "func.func @f(%x: f32) {\n vector.print %x : f32\n return }"
    with pytest.raises(InputError, match=r"ir:2:2: an exported kernel cannot print"):
        export(text, "f")


def test_the_export_holds_the_machine_code_that_runs_here(tmp_path):
    def text_section(name, object_file):
        (tmp_path / name).write_bytes(object_file)
        subprocess.run([require("objcopy"), "--dump-section", ".text=text", name], cwd=tmp_path)
        return (tmp_path / "text").read_bytes()

    code = compile_object(parse(SCALE), None, host(), 2)
    instructions = text_section("kernel.o", code.object_file)
    assert len(instructions) > 1000
    assert instructions in export(SCALE, "f", 2).files[".o"]


@pytest.mark.parametrize("is_ours", [False, True])
def test_a_shared_library_shows_three_symbols_and_ends_its_threads_when_closed(is_ours, tmp_path):
    write(tmp_path, "f", "func.func @f() { scf.forall (%i) in (4) { } return }", threads=4)
    command = [require("gcc"), "-shared", "f.o", "-pthread", "-o", "f.so"]
    subprocess.run(command, cwd=tmp_path, check=True)
    if is_ours:
        content = shared_library.linked((tmp_path / "f.o").read_bytes(), "f.so", ["m", "pthread"])
        (tmp_path / "f.so").write_bytes(content)
    listing = subprocess.check_output(["nm", "-gj", "--defined-only", tmp_path / "f.o"], text=True)
    assert listing.split() == ["f", "f_error", "f_free"]
    script = """
import _ctypes, ctypes, os, time
count = lambda: len(os.listdir("/proc/self/task"))
library = ctypes.CDLL("./f.so")
assert (library.f(), count()) == (0, 4)
_ctypes.dlclose(library._handle)
while count() > 1:
    time.sleep(0.001)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, timeout=60)


def test_an_export_for_aarch64_is_verified_and_runs_there(tmp_path):
    for name in ("next", "other"):
        request = CompileRequest(ir=SCALE, strategy="steps: []", threads=2, target="neoverse-n1")
        made = pipeline.export(request, name)
        assert made.verification.status == "passed"
        (tmp_path / f"{name}.o").write_bytes(made.files[".o"])
        (tmp_path / f"{name}.h").write_bytes(made.files[".h"])
    (tmp_path / "main.c").write_text(PROGRAM)
    link = [require("aarch64-linux-gnu-gcc"), "-static", "main.c", "next.o", "other.o", "-lm"]
    subprocess.run(link, cwd=tmp_path, check=True)
    printed = subprocess.check_output([require("qemu-aarch64"), tmp_path / "a.out"], text=True)
    assert printed.startswith("8 16 24 2 10 18 | -2 1 0 7\n")

"""MLIR 22's own tools as a second opinion: do they accept a module, and what do they compute?"""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest

from tests.support.oracle_main import Harness

LLVM = Path("/usr/lib/llvm-22")
OPT = LLVM / "bin/mlir-opt"
RUNNER = LLVM / "bin/mlir-runner"
RUNTIME = [LLVM / f"lib/libmlir_{name}_utils.so.22.1" for name in ("runner", "c_runner")]
REWRITES = Path(__file__).with_name("oracle_rewrites.mlir")

# The plainest way down: nothing is fused, reassociated or freed.
TO_BUFFERS = [
    f"transform-preload-library{{transform-library-paths={REWRITES}}}",
    "transform-interpreter{entry-point=decompose}",
    "convert-elementwise-to-linalg",
    "empty-tensor-to-alloc-tensor",
    "one-shot-bufferize{bufferize-function-boundaries allow-return-allocs-from-loops"
    " function-boundary-type-conversion=identity-layout-map}",
    "convert-bufferization-to-memref",
]
TO_LOOPS = [
    "scf-forall-to-for",
    "convert-linalg-to-loops",
    "func.func(lower-vector-multi-reduction,lower-vector-mask)",
    "transform-interpreter{entry-point=simplify_vectors}",
    "convert-vector-to-scf{full-unroll}",
    "func.func(affine-expand-index-ops)",
    # First, since the next pass would use the index of an `affine.for` as a symbol.
    "lower-affine",
    "expand-strided-metadata",
    "lower-affine",
    "convert-scf-to-cf",
    "arith-expand",
]
TO_LLVM = [
    "convert-vector-to-llvm",
    "convert-math-to-llvm",
    "convert-math-to-libm",
    "convert-vector-to-llvm",
    "finalize-memref-to-llvm",
    *(f"convert-{dialect}-to-llvm" for dialect in ("func", "arith", "index", "cf", "ub")),
    "reconcile-unrealized-casts",
]


def require_mlir():
    """Skips the calling test on a machine without MLIR 22, except in CI."""
    if OPT.exists() and RUNNER.exists():
        return
    if os.environ.get("CI"):
        pytest.fail("CI must install MLIR 22 (Debian's mlir-22-tools)")
    pytest.skip("MLIR 22 is not installed (Debian's mlir-22-tools)")


def assert_accepted(text):
    """`mlir-opt` parses and verifies the module."""
    _run_tool([OPT], text)


def optimized(text, *options):
    """What `mlir-opt` prints."""
    return _run_tool([OPT, *options], text)


def run_main(text, *, pass_fds=()):
    """Lowers and runs a module's `@main`, and returns what it printed."""
    passes = ",".join(TO_BUFFERS + TO_LOOPS + TO_LLVM)
    lowered = _run_tool([OPT, f"--pass-pipeline=builtin.module({passes})"], text)
    libraries = ",".join(map(str, RUNTIME))
    options = ["-O0", "--enable-matrix", "--entry-point-result=void", f"--shared-libs={libraries}"]
    return _run_tool([RUNNER, *options], lowered, pass_fds)


def run(text, arguments, entry=None):
    """Calls a function on NumPy values. Returns its results, then its memref arguments."""
    harness = Harness(text, entry)
    with tempfile.TemporaryFile() as output:
        run_main(harness.module(arguments, output.fileno()), pass_fds=[output.fileno()])
        output.seek(0)
        return harness.read_outputs(output)


def assert_same_results(original, transformed, *, shapes=None, entry=None):
    """MLIR's runner computes the same from both modules. `shapes` sizes dynamic arguments."""
    arguments = Harness(original, entry).random_arguments(shapes or {})
    expected = run(original, arguments, entry)
    assert expected, "the program has no output to compare"
    for wanted, actual in zip(expected, run(transformed, arguments, entry), strict=True):
        assert_close(actual, wanted)


def assert_close(actual, wanted):
    assert (actual.shape, actual.dtype) == (wanted.shape, wanted.dtype)
    if wanted.dtype.kind in "iub":
        np.testing.assert_array_equal(actual, wanted)
        return
    tolerance = {2: 2e-2, 4: 2e-5, 8: 1e-12}[wanted.dtype.itemsize]
    actual, wanted = actual.astype(np.float64), wanted.astype(np.float64)
    assert np.isfinite(wanted).all(), "these inputs give NaN or infinity, which shows nothing"
    scale = np.abs(wanted).max(initial=0)
    np.testing.assert_allclose(actual, wanted, rtol=0, atol=tolerance * scale)


def _run_tool(command, text, pass_fds=()):
    require_mlir()
    done = subprocess.run(
        command, input=text, capture_output=True, text=True, timeout=120, pass_fds=pass_fds
    )
    assert done.returncode == 0, f"{command[0].name} failed:\n{done.stderr[:3000]}"
    return done.stdout

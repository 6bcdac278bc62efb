"""Runs the `onnx` package's own tests of single ops.

With arguments, it runs only the tests whose names hold one of them.
"""

import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases

import tilewright
from benchmarks.publishing import publish, table
from tilewright.frontends.weights import DTYPES

OUTCOMES = ("passed", "refused", "wrong", "crashed")
LEAST_PASSED = 0.8
NO_NUMBERS = (onnx.TensorProto.UNDEFINED, onnx.TensorProto.STRING)


def is_dense_and_numeric(case):
    graph = case.model.graph
    values = *graph.input, *graph.output
    return all(it.type.tensor_type.elem_type not in NO_NUMBERS for it in values)


def array(value):
    is_proto = isinstance(value, onnx.TensorProto)
    return np.array(onnx.numpy_helper.to_array(value) if is_proto else value, order="C")


def outcome(case, folder):
    """One of OUTCOMES, and the reason."""
    onnx.save(case.model, path := folder / "model.onnx")
    try:
        # The test's own outputs judge the kernel, so nothing else needs to.
        model = tilewright.compile(path, verify=False)
        for inputs, outputs in case.data_sets:
            with model.on_trial():  # Else numba would compile a wrapper for this one call.
                results = model(*map(array, inputs))
            results = results if isinstance(results, tuple) else [results]
            for result, expected in zip(results, map(array, outputs), strict=True):
                if difference := compare(result, expected, case):
                    return "wrong", difference
    except tilewright.InputError as error:
        return "refused", str(error)
    except Exception as error:
        return "crashed", repr(error)
    return "passed", ""


def compare(result, expected, case):
    """With the tolerances of the package's own runner."""
    if (result.dtype, result.shape) != (expected.dtype, expected.shape):
        return f"{result.dtype}{list(result.shape)} is not {expected.dtype}{list(expected.shape)}"
    if expected.dtype.kind in "biu":
        return None if np.array_equal(result, expected) else "the values differ"
    rtol = max(case.rtol, 2**-6) if expected.dtype == DTYPES["BF16"] else case.rtol
    wide = result.astype(np.float64), expected.astype(np.float64)
    is_close = np.allclose(*wide, rtol, case.atol, equal_nan=True)
    return None if is_close else f"the values differ by up to {np.abs(wide[0] - wide[1]).max():.3g}"


def main(words):
    with warnings.catch_warnings(action="ignore"):
        cases = [case for case in collect_testcases() if is_dense_and_numeric(case)]
    counts = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for case in cases:
            if not words or any(word in case.name for word in words):
                kind, reason = outcome(case, Path(folder))
                counts[kind] += 1
                if counts.total() % 100 == 0:
                    print(f"{counts.total()} of {len(cases)} done", file=sys.stderr)
                if kind != "passed":
                    print(f"{case.name}: {kind}: {' '.join(reason.split())[:300]}", flush=True)
    share = counts["passed"] / counts.total()
    summary = (
        f"Of the {counts.total()} node tests of onnx {onnx.__version__} whose inputs and outputs "
        f"are dense tensors of numbers, {share:.1%} pass."
    )
    heads = [kind.capitalize() for kind in OUTCOMES]
    text = f"{summary}\n\n{table(heads, [[str(counts[kind]) for kind in OUTCOMES]])}"
    print(text)
    if not words:
        publish("onnx nodes", text)
    return 1 if counts["wrong"] or counts["crashed"] or share < LEAST_PASSED else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

"""Tiny models, and their imports run against the frameworks that they come from."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper, parser

import tilewright
from tilewright import InputError, frontends
from tilewright.ir.declared import Interface, as_carried, as_declared
from tilewright.ir.edit import functions
from tilewright.verify import reference


def random(*shape, dtype=np.float32):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def compiled(program, strategy=None, **options):
    """Verified in full. Its few calls go past numba, which would compile a wrapper for them."""
    kernel = tilewright.compile(
        program, {"steps": strategy} if isinstance(strategy, list) else strategy, **options
    )
    assert "not as written" not in (kernel.verification.reason or "")

    def call(*arguments):
        with kernel.on_trial():
            return kernel(*arguments)

    return call


def onnx_file(folder, graph, weights=None, opset=21, **options):
    """`graph` is in ONNX's text syntax, without its name."""
    model = parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}, "my": 1]> g {graph}')
    for name, array in (weights or {}).items():
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    onnx.save(model, path := folder / "model", "protobuf", **options)
    return path


def assert_matches_source(program, *arguments, tolerance=1e-5):
    (function,) = functions(program.module)
    carried = list(map(as_carried, arguments))
    results = reference.evaluate(program.module, function, carried, weights=program.weights).results
    ours = map(as_declared, results, Interface.of(function).results)
    for got, expected in zip(ours, program.source_check(arguments), strict=True):
        assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
        wide = got.astype(np.float64), expected.astype(np.float64)
        np.testing.assert_allclose(*wide, rtol=tolerance, atol=tolerance)


def refusal(source, weights=None, params=None):
    with pytest.raises(InputError) as caught:
        frontends.load(source, weights, params)
    return caught.value.diagnostics[0].message

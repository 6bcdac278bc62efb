import tomllib
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import tilewright

SCALE = """func.func @f(%x: tensor<?xbf16>, %y: memref<?xf32>) -> tensor<?xbf16> {
  %c0 = arith.constant 0 : index
  %one = arith.constant 1.0 : f32
  memref.store %one, %y[%c0] : memref<?xf32>
  %r = arith.addf %x, %x : tensor<?xbf16>
  return %r : tensor<?xbf16>
}"""


@pytest.fixture(scope="module")
def backend():
    """As the installed package declares it."""
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    value = project["entry-points"]["torch_dynamo_backends"]["tilewright"]
    yield metadata.EntryPoint("tilewright", value, "").load()
    torch.compiler.reset()


def test_a_compiled_module_follows_its_weights_and_gives_no_gradients(backend):
    torch.manual_seed(0)
    module = nn.Sequential(nn.Linear(6, 4), nn.Tanh())
    fast, x = torch.compile(module, backend=backend, dynamic=True), torch.randn(6, 3).T
    with torch.no_grad():
        torch.testing.assert_close(fast(x), module(x))
        module[0].weight.data.mul_(2)
        torch.testing.assert_close(fast(x), module(x))
    with pytest.raises(RuntimeError, match="computes no gradients"):
        fast(x).sum().backward()


def test_frozen_weights_are_prepared_again_after_a_change(backend):
    module, x = nn.Sequential(nn.Linear(6, 4)), torch.randn(2, 6)
    fast = torch.compile(module, backend=backend, options={"freeze": True})
    with torch.no_grad():
        fast(x)
        module[0].weight.mul_(2)
        torch.testing.assert_close(fast(x), module(x))


def test_numbers_that_change_are_never_stale(backend):
    def function(x, slope, count):
        return nn.functional.leaky_relu(x, slope), count + 1, x[0].long().item()

    options = {"verify": False}
    fast = torch.compile(function, backend=backend, dynamic=True, fullgraph=True, options=options)
    x = torch.tensor([3.0, -5.0])
    for arguments in (x, 0.5, 2), (-x, 0.5, 2), (x, 4.0, 2):
        torch.testing.assert_close(fast(*arguments), function(*arguments))


def test_strides_into_a_transposed_input_are_refused(backend):
    fast = torch.compile(lambda x: x.as_strided((2,), (1,)), backend=backend)
    with pytest.raises(tilewright.InputError, match="an input is not contiguous"):
        fast(torch.ones(2, 3).T)


def test_a_kernel_takes_and_returns_tensors_without_copies():
    kernel, y = tilewright.compile(SCALE), torch.zeros(3)
    x = torch.tensor([1.5, -2], dtype=torch.bfloat16, requires_grad=True)
    assert torch.equal(kernel(x, y), x + x)
    assert y.tolist() == [1, 0, 0]
    assert isinstance(
        kernel(x.detach().view(torch.int16).numpy().view("bfloat16"), y.numpy()), np.ndarray
    )
    with pytest.raises(tilewright.InputError, match="argument 1 must be a 1-D array of float32"):
        kernel(x, y.double())
    with pytest.raises(tilewright.InputError, match="argument 1 cannot be shared"):
        kernel(x, y.to("meta"))

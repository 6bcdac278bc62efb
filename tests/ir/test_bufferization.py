"""Tensors to buffers: the same results, with few copies and few buffers alive."""

from pathlib import Path

import pytest

from tests.support import oracle
from tests.support.checking import check
from tests.support.examples import example
from tests.support.reading import ops_named, printed
from tilewright.frontends.text import read
from tilewright.ir.bufferization import bufferize, needs_bufferizing
from tilewright.ir.context import run_passes, verify
from tilewright.ir.edit import functions, walk
from tilewright.ir.printing import print_module
from tilewright.ir.tags import position, tag_of

PROGRAMS = Path(__file__).parents[1] / "programs"
DYNAMIC_SHAPES = {"tensor_ops": [5, 6], "tensor_control": [3], "packing": [7, 8]}
T = "tensor<8x8xf32>"


def bufferized(text):
    module = read(text, {}).module
    for function in functions(module):
        bufferize(function)
    verify(module)
    return module


def memory_ops(module):
    short = {"memref.alloc": "alloc", "memref.dealloc": "free", "linalg.copy": "copy"}
    return [short[op.name] for op in walk(module.operation) if op.name in short]


def on_tensors(*lines):
    """The last line makes %r."""
    start = f"%zero = arith.constant 0.0 : f32\n%e = tensor.empty() : {T}\n"
    start += f"%zeros = linalg.fill ins(%zero : f32) outs(%e : {T}) -> {T}\n"
    body = "\n".join(lines)
    return f"func.func @f(%a: {T}, %b: {T}) -> {T} {{\n{start}{body}\nreturn %r : {T}\n}}"


def binary(result, name, left, right, output):
    return (
        f"%{result} = linalg.{name} ins(%{left}, %{right} : {T}, {T}) outs(%{output} : {T}) -> {T}"
    )


@pytest.mark.parametrize("name", DYNAMIC_SHAPES)
def test_results_stay_the_same(name):
    text = (PROGRAMS / f"{name}.mlir").read_text()
    module = bufferized(text)
    signatures = [
        [str(function.attributes["function_type"]) for function in functions(each)]
        for each in (module, read(text, {}).module)
    ]
    assert signatures[0] == signatures[1]
    assert not ops_named(module, "memref.copy")
    check(text, inputs={"1": {"shape": DYNAMIC_SHAPES[name]}})
    returned = print_module(module)
    oracle.assert_accepted(returned)
    assert printed(returned) == returned
    run_passes(module.operation, "canonicalize,cse")
    assert not any(map(needs_bufferizing, functions(module)))


def test_a_returned_product_takes_one_buffer_and_no_copy():
    assert memory_ops(bufferized(on_tensors(binary("r", "matmul", "a", "b", "zeros")))) == ["alloc"]
    assert memory_ops(bufferized(example("kernels/dense_relu", M="4", K="4", N="4"))) == ["alloc"]


def test_a_buffer_is_freed_after_its_last_use():
    lines = [binary(new, "matmul", old, "b", "zeros") for old, new in ("ap", "pq", "qr")]
    assert memory_ops(bufferized(on_tensors(*lines))) == ["alloc", "alloc", "free", "alloc", "free"]


def test_an_input_that_is_needed_later_or_elsewhere_is_not_overwritten():
    text = on_tensors(
        binary("p", "matmul", "a", "b", "zeros"),
        binary("q", "add", "p", "a", "e"),
        f"%t = linalg.transpose ins(%q : {T}) outs(%e : {T}) permutation = [1, 0]",
        binary("r", "sub", "t", "p", "e"),
    )
    assert memory_ops(bufferized(text)) == ["alloc", "alloc", "alloc", "free", "free"]
    check(text)


def test_the_transformer_needs_no_copy_and_frees_all_but_its_result():
    ops = memory_ops(bufferized(example("pytorch/transformer_block")))
    assert "copy" not in ops
    assert ops.count("alloc") == ops.count("free") + 1


def test_a_long_run_of_updates_stays_in_one_buffer():
    names = ["zeros", *(f"v{n}" for n in range(199)), "r"]
    lines = [binary(names[n + 1], "matmul", "a", "b", names[n]) for n in range(200)]
    assert memory_ops(bufferized(on_tensors(*lines))) == ["alloc"]


def test_a_loop_leaves_no_buffer_behind():
    text = on_tensors(
        "%c0 = arith.constant 0 : index\n%c1 = arith.constant 1 : index",
        "%c3 = arith.constant 3 : index",
        f"%r = scf.for %i = %c0 to %c3 step %c1 iter_args(%p = %zeros) -> {T} {{",
        f"%own = tensor.empty() : {T}",
        f"%u = linalg.transpose ins(%p : {T}) outs(%own : {T}) permutation = [1, 0]",
        binary("t", "add", "u", "a", "u"),
        f"scf.yield %t : {T} }}",
    )
    assert memory_ops(bufferized(text)) == ["alloc", "alloc", "copy", "free"]
    check(text)


def test_tags_stay_and_the_parts_of_a_pad_are_helpers():
    name = "linalg.conv_2d_nchw_fchw"
    text = example("pytorch/conv_block")
    module = bufferized(
        text.replace(f"{name} {{", f'{name} {{__internal_linalg_transform__ = "x", ')
    )
    (convolution,) = ops_named(module, name)
    assert (tag_of(convolution).marker, position(convolution)[0]) == ("x", 16)
    helpers = [(op.name, position(op)[0]) for op in walk(module.operation) if tag_of(op).helper]
    assert helpers == [("linalg.fill", 10), ("linalg.copy", 10)]


def test_functions_are_bufferized_one_by_one_and_their_constants_stay_apart():
    def constant(name, number):
        value = f"arith.constant dense<{number}> : tensor<2xi8>"
        return f"func.func @{name}() -> tensor<2xi8> {{ %c = {value} return %c : tensor<2xi8> }}"

    module = read(constant("f", [1, 2]) + constant("g", [3, 4]), {}).module
    first, second = functions(module)
    bufferize(first)
    assert needs_bufferizing(second)
    bufferize(second)
    assert oracle.run(print_module(module), [], "g")[0].tolist() == [3, 4]


def test_a_tensor_made_from_a_memref_is_a_snapshot():
    check(f"""func.func @f(%m: memref<8x8xf32>, %b: {T}) -> {T} {{
      %t = bufferization.to_tensor %m : memref<8x8xf32> to {T}
      linalg.negf ins(%m : memref<8x8xf32>) outs(%m : memref<8x8xf32>)
      {binary("r", "matmul", "b", "b", "t")}
      return %r : {T}
    }}""")

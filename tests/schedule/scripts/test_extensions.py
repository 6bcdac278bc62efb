import re

import pytest

from tests.support.checking import check
from tests.support.examples import example
from tests.support.scripts import FUNCTION, MATMUL, match, script, tile, types
from tests.support.transforming import generic, matmul, refusal, remarks, transformed
from tilewright import InputError
from tilewright.frontends.text import trial
from tilewright.pipeline.converting import convert
from tilewright.protocol import ConvertRequest

DENSE = example("kernels/dense_relu", M=8, K=12, N=20)
GENERIC = match("%g", "linalg.generic")
COPY = "linalg.yield %a : f32"
HELPER = trial.judge


@pytest.fixture(autouse=True)
def in_this_process(monkeypatch):
    """A process of its own would import the extensions anew for each script."""
    monkeypatch.setattr(trial, "judge", None)


def tpp(name, rest, result=None):
    op = f"transform.structured.{name} {rest} : !op"
    return f"{result} = {op} -> !op" if result else op


def lighthouse(result, name, handle, param=None):
    if param is None:
        return f'{result} = "transform_ext.{name}"({handle}) : (!op) -> !op'
    constant = f"{result}_param = transform.param.constant {param} -> !transform.any_param"
    operands = f"({handle}, {result}_param) : (!op, !transform.any_param)"
    return f'{constant} {result} = "transform_ext.{name}"{operands} -> !op'


def interchange(result, handle, order):
    op = f"transform.structured.interchange {handle} iterator_interchange = {order}"
    return f"{result} = {op} : (!op) -> !op"


def convolution(layout, shapes, keys="", kind="tensor"):
    image, filters, output = (f"{kind}<{shape}xf32>" for shape in shapes)
    name, gives = ("%r =", f"-> {output}") if kind == "tensor" else ("", "")
    return f"""func.func @f(%i: {image}, %w: {filters}, %o: {output}) {gives} {{
  {name} linalg.conv_2d_{layout} {keys} ins(%i, %w : {image}, {filters}) outs(%o : {output}) {gives}
  return {gives and f"%r : {output}"}
}}"""


def test_a_layer_is_blocked_fused_and_made_a_batch_reduce_matmul(monkeypatch):
    monkeypatch.setattr(trial, "judge", HELPER)
    text = script(
        MATMUL,
        tpp("pack_ext", "%matmul blocking_factors = [2, 5, 3]", "%p"),
        FUNCTION,
        tpp("packing_propagation", "%f"),
        GENERIC,
        f"%b = transform.structured.get_blocked_matmuls %g : {types(1)}",
        f"%relu = transform.get_consumers_of_result %b[0] : {types(1)}",
        f"%t, %l:2 = transform.structured.fuse %relu {{tile_sizes = [1, 1]}} : {types(3)}",
        match("%all", "linalg.generic"),
        tpp("rewrite_to_brgemm", "%all"),
    )
    result = check(DENSE, text)
    assert re.search(r"batch_reduce_matmul .*tensor<4x2x3xf32>, tensor<4x3x5xf32>", result.ir)
    assert result.ir.count("linalg.unpack") == 1
    assert result.ir.index("linalg.unpack") > result.ir.rindex("linalg.generic")
    assert (result.steps[1].step, result.steps[1].line) == ("transform.structured.pack_ext", 5)
    assert result.steps[5].matched == 1
    assert "it leaves linalg.generic at ir:" in remarks(result)


STEPS = "{strides = dense<[1, 2]> : tensor<2xi64>, dilations = dense<[2, 1]> : tensor<2xi64>}"
CONVOLUTIONS = {
    "blocked, with strides and dilations": (
        convolution("nhwc_hwcf", ["2x5x8x4", "2x2x4x6", "2x3x4x6"], STEPS),
        [
            tpp("pack_ext", "%c blocking_factors = [3, 2]", "%p"),
            f"%b = transform.structured.get_blocked_convolutions %p : {types(1)}",
            interchange("%i", "%b", [0, 1, 2, 5, 6, 7, 3, 4, 8]),
            tpp("rewrite_conv_to_matmul", "%i"),
        ],
        r"linalg.matmul .*tensor<4x2xf32>, tensor<2x3xf32>",
    ),
    "pointwise, with its pixels collapsed": (
        convolution("nchw_fchw", ["2x4x3x5", "6x4x1x1", "2x6x3x5"]),
        [
            tpp("pack_ext", "%c blocking_factors = [3, 2]", "%p"),
            tpp("collapse", "%p [[0], [1], [2, 3], [4], [5, 6, 7], [8]]", "%m"),
            interchange("%i", "%m", [0, 1, 4, 2, 3, 5]),
            tpp("rewrite_to_brgemm", "%i"),
        ],
        r"batch_reduce_matmul .*tensor<2x15x2xf32>, tensor<2x2x3xf32>",
    ),
    "on memrefs of any size": (
        convolution("nhwc_hwcf", ["?x5x8x?", "2x2x?x6", "?x3x4x6"], STEPS, "memref"),
        [
            "%g = transform.structured.generalize %c : (!op) -> !op",
            interchange("%i", "%g", [0, 1, 4, 5, 2, 3, 6]),
            tpp("rewrite_conv_to_matmul", "%i"),
        ],
        r"(?s)scf.parallel.*scf.for.*scf.for.*linalg.matmul",
    ),
}


@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_a_convolution_becomes_a_product(name):
    program, ops, expected = CONVOLUTIONS[name]
    found = match("%c", re.search(r"linalg\.conv\w+", program)[0])
    assert re.search(expected, check(program, script(found, *ops)).ir)


def test_collapsed_loops_keep_their_indices():
    body = """%j = linalg.index 1 : index
    %n = arith.index_cast %j : index to i32
    %sum = arith.addi %a, %n : i32
    linalg.yield %sum : i32"""
    program = generic(["4x2x3xi32", "2x3x4xi32"], ["k, i, j", "i, j, k"], body, loops="i, j, k")
    result = check(program, script(GENERIC, tpp("collapse", "%g [[0, 1], [2]]", "%c")))
    assert re.search(r"ins\(.*memref<4x6xi32>\) outs\(.*memref<6x4xi32>", result.ir)


def test_handles_keep_their_order_and_outlive_a_call_in_a_loop():
    visit = f"""transform.foreach %r : !op {{ ^each(%one: !op):
      {lighthouse("%deep", "filter_num_loops", "%one", 3)}
      transform.debug.emit_remark_at %one, "any" : !transform.any_op
      transform.debug.emit_remark_at %deep, "deep" : !transform.any_op }}"""
    text = script(
        "%all = transform.structured.match interface{LinalgOp} in %root : (!op) -> !op",
        lighthouse("%r", "reverse_handles", "%all"),
        lighthouse("%e", "filter_elementwise", "%all"),
        lighthouse("%s", "filter_reduction_ops", "%e"),
        lighthouse("%n", "filter_by_name", "%all", '["linalg.fill", "linalg.matmul"]'),
        lighthouse("%last", "extract_handle", "%n", -1),
        visit,
        tile("%t", "%last", [0, 0, 4]),
    )
    result = transformed(DENSE, text)
    counts = [it.matched for it in result.steps if "filter" in it.step]
    assert counts == [2, 0, 2]
    said = [remark.split() for remark in result.steps[-2].remarks]
    assert [words[0] for words in said] == ["any", "any", "deep", "any"]
    lines = [int(words[-1].split(":")[1]) for words in said]
    assert lines == sorted(lines, reverse=True)
    assert "scf.for" in result.ir
    assert "tilewright." not in result.ir


def test_tile_sizes_spread_to_a_group_whose_root_is_fused_by_them():
    param = "!transform.param<i64>"
    ops = [
        MATMUL,
        lighthouse("%a", "assign_tile_sizes", "%matmul", 10),
        lighthouse("%group", "propagate_tile_sizes", "%a"),
        lighthouse("%last", "get_fusion_roots", "%group"),
        f'%sizes = "transform_ext.get_tile_sizes"(%last) : (!op) -> {param}',
        f"%m, %n = transform.split_handle %sizes : ({param}) -> ({param}, {param})",
        "%t, %l = transform.structured.fuse %last tile_sizes [0, %n] "
        f": (!op, {param}) -> (!op, !op)",
        lighthouse("%c", "clear_tile_and_fuse_annotations", "%l"),
    ]
    sizes = re.findall(r"array<i64: (.*?)>", transformed(DENSE, script(*ops[:3])).ir)
    assert sizes == ["0, 10", "0, 10, 0", "0, 10"]
    fused = transformed(DENSE, script(*ops)).ir
    assert re.search(r"(?s)scf.for.*linalg.fill.*linalg.matmul.*-> tensor<8x10xf32>", fused)
    assert "transform_ext" not in fused


def test_offsets_move_to_subviews_and_allocations_leave_loops():
    program = """func.func @f(%a: memref<4x10xf32>, %b: memref<4x10xf32>) {
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  affine.for %j = 0 to 10 step 4 {
    %spare = memref.alloc() : memref<4xf32>
    %v = vector.transfer_read %a[%c1, %j], %zero : memref<4x10xf32>, vector<4xf32>
    vector.transfer_write %v, %b[%c1, %j] : vector<4xf32>, memref<4x10xf32>
    memref.dealloc %spare : memref<4xf32>
  }
  return
}"""
    both = match("%x", 'vector.transfer_read", "vector.transfer_write')
    hoist = "transform.buddy.hoist_static_alloc %f : (!op) -> ()"
    text = script(FUNCTION, both, lighthouse("%y", "move_offsets_to_subview", "%x"), hoist)
    ir = check(program, text).ir
    assert len(re.findall(r"transfer_\w+ .*%subview\w*\[%c1, %c0", ir)) == 2
    assert ir.index("memref.alloc") < ir.index("affine.for")


def test_results_become_arguments_and_the_entry_keeps_its_signature():
    result = check(DENSE, script(FUNCTION, lighthouse("%g", "convert_func_results_to_args", "%f")))
    assert "materialize_in_destination" in result.ir
    assert ") -> tensor<8x20xf32> {" in result.ir


def test_a_factor_of_bf16_is_packed_in_pairs():
    a, b, c = "tensor<2x3x4xbf16>", "tensor<2x4x5xbf16>", "tensor<3x5xf32>"
    program = f"""func.func @f(%a: {a}, %b: {b}, %c: {c}) -> {c} {{
  %r = linalg.batch_reduce_matmul ins(%a, %b : {a}, {b}) outs(%c : {c}) -> {c}
  return %r : {c}
}}"""
    text = script(match("%x", "linalg.batch_reduce_matmul"), tpp("pack_ext", "%x", "%p"))
    assert f"{a}, tensor<2x2x5x2xbf16>" in check(program, text).ir


def test_a_later_pattern_and_a_later_option():
    whole, part, row = "tensor<6x8xf32>", "tensor<3x8xf32>", "tensor<8x2xf32>"
    program = f"""func.func @f(%a: {whole}, %b: {part}, %w: {row}, %o: tensor<3x2xf32>)
    -> tensor<3x2xf32> {{
  %s = tensor.extract_slice %a[2, 0] [3, 8] [1, 1] : {whole} to {part}
  %d = linalg.sub ins(%s, %b : {part}, {part}) outs(%b : {part}) -> {part}
  %r = linalg.matmul ins(%d, %w : {part}, {row}) outs(%o : tensor<3x2xf32>) -> tensor<3x2xf32>
  return %r : tensor<3x2xf32>
}}"""
    morph = 'transform.apply_registered_pass "linalg-morph-ops" with options = {{{}}} to {}'
    text = script(
        FUNCTION,
        "%g = " + morph.format('"named-to-generic" = true', "%f : (!op) -> !op"),
        """transform.apply_patterns to %g {
          transform.apply_patterns.linalg.data_layout_propagation
          transform.apply_patterns.linalg.extract_slice_sinking
        } : !op""",
        "%h = " + morph.format('"generic-to-category" = true', "%g : (!op) -> !op"),
        "transform.apply_cse to %h : !op",
    )
    ir = check(program, text).ir
    assert re.search(r"elementwise_kind<sub>.*-> tensor<6x8xf32>", ir)
    assert re.search(r"linalg.contract .*-> tensor<6x2xf32>\n.*extract_slice .*\[2, 0\]", ir)


def test_a_generic_of_indices_gets_no_category():
    body = "%r = arith.addi %a, %b : index\nlinalg.yield %r : index"
    text = script(
        '%f = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op',
        '%g = transform.apply_registered_pass "linalg-morph-ops" '
        'with options = {"generic-to-category" = true} to %f : (!op) -> !op',
    )
    program = generic(["3x3xindex"] * 3, ["i, j"] * 3, body)
    assert "linalg.generic" in check(program, text).ir


def test_a_negative_tile_size_is_refused():
    text = script(MATMUL, lighthouse("%a", "assign_tile_sizes", "%matmul", -4))
    with pytest.raises(InputError, match="the tile size is -4"):
        transformed(DENSE, text)


TRANSPOSE = generic(["3x3xf32", "3x3xf32"], ["j, i", "i, j"], COPY)
TOO_WIDE = convolution("nhwc_hwcf", ["1x4x9x2", "1x1x2x3", "1x4x4x3"])
WRONG = [
    (TOO_WIDE, tpp("collapse", "%x [[0], [1], [2], [3], [4, 5, 6]]", "%p"), "may not cover all"),
    (DENSE, tpp("pack_ext", "%x blocking_factors = [2, 3, 3]", "%p"), "3 does not divide .* 20"),
    (DENSE, tpp("pack_ext", "%x blocking_factors = [2]", "%p"), "takes 3 factors, not 1"),
    (DENSE, tpp("pack_ext", "%x blocking_factors = [2.0]", "%p"), "needs a list of integers"),
    (DENSE, tpp("pack_ext", "%x blocking_factors = [2, 2, 2]"), "has the wrong results"),
    (matmul(4, 4, 4), tpp("pack_ext", "%x blocking_factors = [2, 2, 2]", "%p"), "not tensors"),
    (DENSE, tpp("collapse", "%x [[0], [1, 2]]", "%p"), "not all parallel, or all reductions"),
    (DENSE, tpp("collapse", "%x [[0, 1]]", "%p"), "not groups of its 3 loops"),
    (TRANSPOSE, tpp("collapse", "%x [[0, 1]]", "%p"), "do not go through operand 0"),
    (TRANSPOSE, tpp("rewrite_conv_to_matmul", "%x"), "does not multiply and add"),
    (DENSE, tpp("packing_propagation", "%x"), "neither a function nor a module"),
    (DENSE, lighthouse("%p", "filter_num_loops", "%x"), "has the wrong operands"),
    (DENSE, lighthouse("%p", "move_offsets_to_subview", "%x"), "no vector transfer"),
    (DENSE, "transform.structured.collapse [[0]] : !op", "cannot be read: expected a handle"),
]


@pytest.mark.parametrize(("program", "op", "said"), WRONG, ids=[said for *_, said in WRONG])
def test_a_refusal_names_the_op_its_line_and_the_cause(program, op, said):
    kind = "linalg.matmul" if program is DENSE else re.search(r"linalg\S+", program)[0]
    found = match("%x", kind)
    fault = refusal(program, script(found, op))
    name = re.search(r"transform[\w.]+", op)[0]
    assert fault.line == 5
    assert re.match(f"`{name}` .*{said}", fault.message)


def test_a_failure_can_be_suppressed_and_a_consumed_handle_is_gone():
    pack = tpp("pack_ext", "%m blocking_factors = [${rows}, 2, 2]", "%p")
    tried = f"transform.sequence %matmul : !op failures(suppress) {{ ^try(%m: !op): {pack} }}"
    assert "linalg.matmul" in transformed(DENSE, script(MATMUL, tried), params={"rows": 3}).ir
    text = script(MATMUL, tried, tile("%t", "%matmul", [2]))
    assert "invalidated" in refusal(DENSE, text, params={"rows": 2}).message


def test_such_an_op_has_no_step():
    text = script(MATMUL, tpp("rewrite_conv_to_matmul", "%matmul"))
    with pytest.raises(InputError, match="rewrite_conv_to_matmul` has no step"):
        convert(ConvertRequest(to="yaml", strategy=text))

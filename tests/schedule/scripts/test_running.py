import numpy as np
import pytest

import tilewright
from tests.support.checking import check
from tests.support.examples import example
from tests.support.scripts import FUNCTION, MATMUL, match, script, tile, types
from tests.support.transforming import matmul, remarks, transformed
from tilewright import strategy
from tilewright.errors import InputError

ON_BUFFERS = matmul(8, 12, 20)
DENSE = example("kernels/dense_relu", M=8, K=12, N=20)
TILED = [MATMUL, tile("%t", "%matmul", [4, 8, 4])]
BUFFERIZE = (
    "%b = transform.bufferization.one_shot_bufferize layout{IdentityLayoutMap} %root "
    "{bufferize_function_boundaries = true} : (!op) -> !op"
)
ZERO = "0.0 : f32"
# The program, the script's ops, and what the result must hold.
CASES = {
    "masks and hoisting": (
        ON_BUFFERS,
        [
            *TILED,
            "transform.structured.vectorize %t vector_sizes [4, 8, 4] : !op",
            FUNCTION,
            "transform.apply_patterns to %f { transform.apply_patterns.canonicalization } : !op",
            "transform.apply_cse to %f : !op",
            "%h = transform.structured.hoist_redundant_vector_transfers %f : (!op) -> !op",
        ],
        "vector.mask",
    ),
    "fusion into a forall": (
        DENSE,
        [
            match("%relu", "linalg.generic"),
            "%p = transform.get_producer_of_operand %relu[0] : (!op) -> !op",
            f"%t, %l = transform.structured.tile_using_forall %relu tile_sizes [4, 8] : {types(2)}",
            "%g, %m = transform.structured.fuse_into_containing_op %p into %l "
            ": (!op, !op) -> (!op, !op)",
        ],
        "scf.forall",
    ),
    "fuse, then vectorize all": (
        DENSE,
        [
            match("%relu", "linalg.generic"),
            f"%t, %l:2 = transform.structured.fuse %relu tile_sizes [4, 4] : {types(3)}",
            "%f = transform.get_parent_op %t {isolated_from_above} : (!op) -> !op",
            "%v = transform.structured.vectorize_children_and_apply_patterns %f : (!op) -> !op",
        ],
        "vector.contract",
    ),
    "a reduction by for": (
        DENSE,
        [
            MATMUL,
            "%a, %b, %c, %d = transform.structured.tile_reduction_using_for %matmul "
            f"by tile_sizes = [0, 0, 4] : {types(4)}",
        ],
        "tensor<8x20x4xf32>",
    ),
    "a reduction by forall": (
        DENSE,
        [
            MATMUL,
            "%a, %b, %c, %d = transform.structured.tile_reduction_using_forall %matmul "
            f"by num_threads = [0, 0, 3] : {types(4)}",
        ],
        "tensor<8x20x3xf32>",
    ),
    "interchange": (
        ON_BUFFERS,
        [
            MATMUL,
            "%g = transform.structured.generalize %matmul : (!op) -> !op",
            "%i = transform.structured.interchange %g iterator_interchange = [0, 2, 1] "
            ": (!op) -> !op",
        ],
        '["parallel", "reduction", "parallel"]',
    ),
    "pad": (
        DENSE,
        [
            *TILED,
            f"%p, %q, %r = transform.structured.pad %t {{padding_values = [{ZERO}, {ZERO}, {ZERO}],"
            f" padding_dimensions = [0, 1, 2]}} : {types(3)}",
        ],
        "tensor.pad",
    ),
    "pack": (
        DENSE,
        [
            MATMUL,
            "%p = transform.structured.pack %matmul packed_sizes = [4, 8, 1] : (!op) -> !op",
        ],
        "linalg.unpack",
    ),
    "promote": (
        ON_BUFFERS,
        [*TILED, "%p = transform.structured.promote %t {operands_to_promote = [1]} : (!op) -> !op"],
        "memref.view",
    ),
    "peel and unroll": (
        ON_BUFFERS,
        [
            *TILED,
            "transform.loop.unroll %t_loops#2 {factor = 3} : !op",
            '%j = transform.cast %t_loops#1 : !op to !transform.op<"scf.for">',
            '%a, %b = transform.loop.peel %j : (!transform.op<"scf.for">) -> (!op, !op)',
        ],
        "%c16",
    ),
}


def fault(ir, text, **fields):
    with pytest.raises(InputError) as caught:
        check(ir, text, **fields)
    return str(caught.value)


@pytest.mark.parametrize("name", CASES)
def test_what_scripts_do_is_verified(name):
    ir, ops, made = CASES[name]
    assert made in check(ir, script(*ops)).ir


def test_each_op_has_a_report_and_the_returned_strategy_gives_the_same():
    result = transformed(ON_BUFFERS, script(*TILED), emit=["steps", "outline"])
    assert [(it.step.split(".")[-1], it.line, it.matched, it.applied) for it in result.steps] == [
        ("match", 4, 1, 0),
        ("tile_using_for", 5, 1, 1),
    ]
    assert [it.outline.count("for ") for it in result.steps] == [0, 3]
    assert result.steps[0].ir == result.input_ir
    assert transformed(ON_BUFFERS, result.strategy).ir == result.ir == result.steps[1].ir


def test_include_and_foreach():
    others = f"""transform.named_sequence @each(%one: !op {{transform.consumed}}) {{
      {tile("%t", "%one", [4])}
      transform.yield
    }}"""
    ops = [
        "%all = transform.structured.match interface{LinalgOp} in %root : (!op) -> !op",
        "transform.foreach %all : !op { ^bb0(%one: !op):",
        "  transform.include @each failures(propagate) (%one) : (!op) -> () }",
    ]
    result = check(DENSE, script(*ops, others=others))
    assert (result.ir.count("scf.for"), result.steps[1].applied) == (3, 3)


@pytest.mark.parametrize("layout", ["layout{IdentityLayoutMap}", ""])
def test_the_entry_keeps_its_signature_and_its_arguments(layout):
    ir = """func.func @f(%a: tensor<4x4xf32>, %c: tensor<4x4xf32>) -> tensor<4x4xf32> {
      %r = linalg.matmul ins(%a, %a : tensor<4x4xf32>, tensor<4x4xf32>)
        outs(%c : tensor<4x4xf32>) -> tensor<4x4xf32>
      return %r : tensor<4x4xf32>
    }"""
    text = script(BUFFERIZE.replace("layout{IdentityLayoutMap}", layout), root="consumed")
    assert tilewright.transform(ir, text).ir.count("read_only") == 1
    a, c = np.ones((2, 4, 4), np.float32)
    assert (tilewright.compile(ir, text)(a, c) == 5).all()
    assert (c == 1).all()


def test_weights_keep_their_names():
    ir = """func.func @f(%a: tensor<4x4xf32>) -> tensor<4x4xf32> {
      %w = arith.constant dense_resource<w_1> : tensor<4x4xf32>
      %r = linalg.matmul ins(%a, %w : tensor<4x4xf32>, tensor<4x4xf32>)
        outs(%a : tensor<4x4xf32>) -> tensor<4x4xf32>
      return %r : tensor<4x4xf32>
    }"""
    text = script(MATMUL, tile("%t", "%matmul", [2]), BUFFERIZE, root="consumed")
    kernel = tilewright.compile(ir, text, weights={"w_1": np.full((4, 4), 2, np.float32)})
    assert (kernel(np.ones((4, 4), np.float32)) == 9).all()


def test_the_programs_own_script_runs_unless_a_strategy_is_given():
    ir = ON_BUFFERS + script(*TILED)
    result = check(ir, None)
    assert result.ir == transformed(ON_BUFFERS, script(*TILED)).ir
    assert "tile_using_for" in ir.split("\n")[result.steps[1].line - 1]
    assert transformed(ir, result.strategy).ir == result.ir
    other = transformed(ir, "steps: []")
    assert "scf.for" not in other.ir
    assert other.remarks == ["the strategy takes the place of the program's transform script"]
    broken = ir.replace("tile_using_for", "tile_it")
    assert fault(broken, None).startswith(f"ir:{result.steps[1].line}:")


def test_parameters_files_and_later_steps():
    text = script(MATMUL, tile("%t", "%matmul", [7])).replace("[7]", "[${rows}] // ${no}\n")
    assert "by 2" in transformed(ON_BUFFERS, text, params={"rows": 2}, emit=["outline"]).outline
    steps = [{"use": {"strategy": "a.mlir", "params": {"rows": 4}}}, "auto"]
    result = check(ON_BUFFERS, {"steps": steps, "files": {"a.mlir": text}}, emit=["outline"])
    assert "by 4" in result.outline
    assert "vector.contract" in result.outline


def test_a_script_that_changes_the_result_is_the_users_fault():
    padded = script(
        *TILED,
        "%p, %q, %r = transform.structured.pad %t pad_to_multiple_of [8] {padding_dimensions = [2],"
        f" padding_values = [1.0 : f32, 1.0 : f32, {ZERO}]}} : {types(3)}",
        FUNCTION,
        "transform.apply_cse to %f : !op",
    )
    expected = "`transform.structured.pad` changes what the program computes"
    assert fault(DENSE, padded).startswith(f"strategy:6:18: {expected}")
    in_yaml = strategy.load(padded).to_yaml()
    assert fault(DENSE, in_yaml).startswith(f"strategy:10: line 6 of the script: {expected}")


@pytest.mark.parametrize(
    ("ops", "said"),
    [
        (["transform.my.op %root : !op"], "4:5: `transform.my.op` is not supported"),
        (['"my.op"(%root) : (!op) -> ()'], "4:5: `my.op` is not supported"),
        (["transform.iree.apply_licm %root : !op"], "4:5: `transform.iree.apply_licm` is not"),
        (
            ['%r = transform.apply_registered_pass "print-ir" to %root : (!op) -> !op'],
            "cannot run the pass `print-ir`",
        ),
        (
            [*TILED, tile("%u", "%matmul", [2])],
            "6:22: `transform.structured.tile_using_for` cannot",
        ),
        ([FUNCTION, tile("%u", "%f", [2])], "5:22: `transform.structured.tile_using_for` cannot"),
        ([*TILED, "transform.loop.unroll %t_loops#0 {factor = 9999999} : !op"], "more ops than"),
        (
            [*TILED, "transform.structured.vectorize %t vector_sizes [4, [8], 4] : !op"],
            "6:5: `transform.structured.vectorize` makes what cannot be compiled",
        ),
        (
            [
                MATMUL,
                "%t, %l = transform.structured.tile_using_forall %matmul tile_sizes [0, 0, 4] "
                f": {types(2)}",
            ],
            "5:14: `transform.structured.tile_using_forall` would have threads write the same",
        ),
        (["%a = transform.cast %b : !op to !op"], "4:25: `transform.cast` cannot be read: use of"),
    ],
)
def test_a_refusal_names_the_op_and_its_line(ops, said):
    assert said in fault(ON_BUFFERS, script(*ops, root="consumed"))


def test_a_crash_of_mlir_is_a_refusal():
    crash = (
        "%u, %l:2 = transform.structured.tile_using_for %t tile_sizes [2, 2] "
        f"interchange = [7000000, 0] : {types(3)}"
    )
    assert fault(ON_BUFFERS, script(*TILED, crash, FUNCTION)).startswith("strategy:6:16: `")


def test_nothing_is_idle_in_silence():
    result = transformed(ON_BUFFERS, script(match("%x", "linalg.dot"), tile("%t", "%x", [4])))
    assert remarks(result) == "matches no op\nthe whole script has changed nothing"


def test_the_back_end_takes_over_where_a_script_lowers_to_llvm():
    passes = ["convert-linalg-to-loops", "convert-to-llvm", "strip-debuginfo"]
    ops = [
        f'%m{n + 1} = transform.apply_registered_pass "{name}" to %m{n} : (!op) -> !op'
        for n, name in enumerate(passes)
    ]
    result = check(ON_BUFFERS, script(*ops, root="consumed").replace("%root", "%m0"))
    assert [it.line for it in result.steps] == [4, 5]
    assert "lowers to LLVM" in remarks(result)


def test_older_forms_and_remarks():
    text = """transform.sequence failures(propagate) {
    ^bb0(%root: !pdl.operation):
      %m = transform.structured.match ops{["linalg.matmul"]} in %root
        : (!pdl.operation) -> !pdl.operation
      %t, %l = transform.structured.tile %m [4]
        : (!pdl.operation) -> (!pdl.operation, !pdl.operation)
      transform.debug.emit_remark_at %t, "tiled" : !pdl.operation
      %f = get_closest_isolated_parent %t : (!pdl.operation) -> !pdl.operation
      %v = transform.structured.vectorize %f
      %w = transform.vector.lower_contraction %v lowering_strategy = "outerproduct"
        : (!pdl.operation) -> !pdl.operation
    }"""
    result = check(ON_BUFFERS, text)
    assert "vector.outerproduct" in result.ir
    assert remarks(result) == "tiled at ir:3:3"


def test_the_forms_of_later_releases():
    ops = [
        *TILED,
        "%f = transform.get_parent_op %t <isolated_from_above> : (!op) -> !op",
        "transform.structured.vectorize %t vector_sizes [4, 8, 4] vectorize_nd_extract : !op",
    ]
    assert "vector.mask" in check(ON_BUFFERS, script(*ops)).ir


OLD_OPS = """func.func @f(%a: tensor<8xf32>) -> tensor<8xf32> {
  %b = linalg.elemwise_unary {fun = #linalg.unary_fn<abs>} ins(%a : tensor<8xf32>)
    outs(%a : tensor<8xf32>) -> tensor<8xf32>
  %c = linalg.map ins(%b : tensor<8xf32>) outs(%a : tensor<8xf32>) (%x: f32, %y: f32) {
    %m = llvm.intr.maxnum(%x, %x) : (f32, f32) -> f32
    linalg.yield %m : f32
  }
  return %c : tensor<8xf32>
}
"""


def test_a_script_finds_an_op_by_the_name_that_it_was_written_with():
    old = """transform.sequence failures(propagate) {
    ^bb0(%root: !pdl.operation, %abs: !transform.op<"linalg.elemwise_unary">):
      %t, %l = transform.structured.tile %abs [4]
        : (!transform.op<"linalg.elemwise_unary">) -> (!pdl.operation, !pdl.operation)
    }"""
    assert check(OLD_OPS, old).ir.count("scf.for") == 1


def test_a_remark_says_what_an_old_op_has_become():
    second = """%d = linalg.elemwise_binary {fun = #linalg.binary_fn<add>}
      ins(%c, %c : T, T) outs(%a : T) -> T"""
    ir = OLD_OPS.replace("return %c", second.replace("T", "tensor<8xf32>") + "\nreturn %d")
    said = remarks(transformed(ir, script(match("%x", "linalg.elemwise_unary"))))
    assert "matches no op; the program's `linalg.elemwise_unary` is a `linalg.generic` by" in said


def test_the_back_end_stands_in_for_passes_that_the_wheel_lacks():
    frees = (
        '%d = transform.apply_registered_pass "buffer-deallocation-pipeline" to %b : (!op) -> !op'
    )
    later = [MATMUL.replace("%root", "%d"), TILED[1]]
    result = check(DENSE, script(BUFFERIZE, frees, *later, root="consumed"))
    assert remarks(result) == "the back end takes the place of `buffer-deallocation-pipeline`"
    assert result.steps[-1].applied == 1


def test_the_back_end_stands_in_for_one_cpus_patterns():
    fma = "transform.apply_patterns.x86vector.vector_contract_to_fma"
    result = check(
        DENSE, script(*TILED, FUNCTION, "transform.apply_patterns to %f {", fma, "} : !op")
    )
    said = "the back end takes the place of `x86vector.vector_contract_to_fma`"
    assert result.steps[-1].remarks == [said]

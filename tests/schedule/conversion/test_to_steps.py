"""The steps that scripts become verify, and make the same loops."""

import pytest

from tests.support.checking import check
from tests.support.converting import converted, loops, refusal
from tests.support.examples import example
from tests.support.scripts import FUNCTION, MATMUL, match, script, tile, types
from tests.support.transforming import matmul, transformed
from tilewright.schedule.conversion.outcome import OTHER_LOOPS

DENSE = example("kernels/dense_relu", M=8, K=12, N=20)
TILED = [MATMUL, tile("%t", "%matmul", [4, 8, 4])]
RELU = [
    match("%relu", "linalg.generic"),
    f"%t, %l = transform.structured.tile_using_forall %relu tile_sizes [4, 8] : {types(2)}",
]
TILE_STEP = "tile: {match: linalg.matmul, sizes: [4, 8, 4]}"
ZEROS = ", ".join(["0.0 : f32"] * 3)


def fused(result, producer):
    return (
        f"{result}, {result}_loop = transform.structured.fuse_into_containing_op {producer} "
        "into %l : (!op, !op) -> (!op, !op)"
    )


CASES = {
    "vectorize, then unroll": (
        [
            *TILED,
            "transform.structured.vectorize %t vector_sizes [4, 8, 4] : !op",
            "transform.loop.unroll %t_loops#2 {factor = 3} : !op",
        ],
        [TILE_STEP, "vectorize", "unroll: {factor: 3}"],
    ),
    "a short interchange": (
        [MATMUL, tile("%t", "%matmul", [4, 8]).replace(" : ", " interchange = [1, 0] : ")],
        ["tile: {match: linalg.matmul, sizes: [4, 8], interchange: [1, 0, 2]}"],
    ),
    "fusion, and a step on a producer": (
        [
            *RELU,
            MATMUL,
            match("%fill", "linalg.fill"),
            fused("%m", "%matmul"),
            fused("%f", "%fill"),
            tile("%u", "%m", [0, 0, 4]),
        ],
        [
            "fuse: {match: linalg.generic, sizes: [4, 8], loop: parallel, "
            "producers: [linalg.matmul, linalg.fill]}",
            "tile: {match: linalg.matmul, sizes: [0, 0, 4]}",
        ],
    ),
    "a producer by its operand": (
        [
            RELU[0],
            "%p = transform.get_producer_of_operand %relu[0] : (!op) -> !op",
            RELU[1],
            fused("%m", "%p"),
        ],
        [
            "fuse: {match: linalg.generic, sizes: [4, 8], loop: parallel, "
            "producers: {name: product}}"
        ],
    ),
    "a filter that would take more later": (
        [
            match("%relu", "linalg.generic"),
            MATMUL,
            "%g = transform.structured.generalize %matmul : (!op) -> !op",
            tile("%t", "%relu", [4]),
            tile("%u", "%g", [0, 0, 4]),
        ],
        [
            "mark: {match: linalg.generic, mark: generic1}",
            "generalize: {match: linalg.matmul, mark: matmul2}",
            "tile: {match: {marker: generic1}, sizes: [4]}",
            "tile: {match: {marker: matmul2}, sizes: [0, 0, 4]}",
        ],
    ),
    "split_handle and threads": (
        [
            "%all = transform.structured.match interface{LinalgOp} in %root : (!op) -> !op",
            f"%a, %b, %c = transform.split_handle %all : {types(3)}",
            f"%t, %l = transform.structured.tile_using_forall %b num_threads [2] : {types(2)}",
        ],
        ["tile: {match: {interface: linalg, nth: 1}, sizes: [ceil(size(0) / 2)], loop: parallel}"],
    ),
    "pad and peel": (
        [
            *TILED,
            f"%p, %q, %r = transform.structured.pad %t {{padding_values = [{ZEROS}],"
            f" padding_dimensions = [1]}} : {types(3)}",
            '%j = transform.get_parent_op %p {op_name = "scf.for", nth_parent = 2} '
            ': (!op) -> !transform.op<"scf.for">',
            '%a, %b = transform.loop.peel %j : (!transform.op<"scf.for">) -> (!op, !op)',
        ],
        [TILE_STEP, "pad: {multiples: [0, 1]}", "peel: {depth: 2}"],
    ),
    "the first trip, peeled": (
        [
            *TILED,
            '%k = transform.cast %t_loops#2 : !op to !transform.op<"scf.for">',
            "%main, %first = transform.loop.peel %k {peel_front = true} "
            ': (!transform.op<"scf.for">) -> (!op, !op)',
            match("%m", "linalg.matmul").replace("%root", "%first"),
            tile("%u", "%m", [2]),
        ],
        [
            TILE_STEP,
            "peel: {front: true}",
            "tile: {match: {op: linalg.matmul, name: '*.first'}, sizes: [2], optional: true}",
        ],
    ),
    "merged handles, an interchange and a split": (
        [
            MATMUL,
            RELU[0],
            "%both = transform.merge_handles %matmul, %relu : !op",
            f"%m, %r = transform.split_handle %both : {types(2)}",
            "%i = transform.structured.interchange %r iterator_interchange = [1, 0] : (!op) -> !op",
            tile("%u", "%i", [5]),
            f"%s:4 = transform.structured.split_reduction %m {{split_factor = 4}} : {types(4)}",
        ],
        [
            "interchange: {match: linalg.generic, order: [1, 0]}",
            "tile: {sizes: [5]}",
            "split_reduction: {match: linalg.matmul, factor: 4, inner: false}",
        ],
    ),
    "a reduction by for": (
        [
            MATMUL,
            "%a, %b, %c, %d = transform.structured.tile_reduction_using_for %matmul "
            f"by tile_sizes = [0, 0, 4] : {types(4)}",
        ],
        [
            "split_reduction: {match: linalg.matmul, factor: 4, loop: 2}",
            "tile: {sizes: [0, 0, 1]}",
        ],
    ),
    "a reduction by forall": (
        [
            MATMUL,
            "%a, %b, %c, %d = transform.structured.tile_reduction_using_forall %matmul "
            f"by num_threads = [0, 0, 3] : {types(4)}",
            tile("%m", "%c", [4]),
        ],
        [
            "split_reduction: {match: linalg.matmul, factor: 3, loop: 2, inner: false, "
            "merge_mark: merge1}",
            "tile: {sizes: [0, 0, 0, 1], loop: parallel}",
            "tile: {match: {marker: merge1}, sizes: [4]}",
        ],
    ),
}


def steps_of(result):
    return [line.removeprefix("  - ") for line in result.strategy.splitlines()[2:]]


@pytest.mark.parametrize("name", CASES)
def test_the_steps_of_a_script(name):
    ops, steps = CASES[name]
    result = converted(script(*ops), "yaml", DENSE)
    assert steps_of(result) == steps
    assert loops(check(DENSE, result.strategy).ir) == loops(transformed(DENSE, script(*ops)).ir)
    assert OTHER_LOOPS not in result.remarks


@pytest.mark.parametrize("name", ["gemm", "data-tiling"])
def test_there_and_back(name):
    program = example("kernels/dense_relu", M=12, K=260, N=128)
    text = converted(name, "transform", program).strategy
    again = converted(text, "yaml", program).strategy
    assert loops(check(program, again).ir) == loops(transformed(program, name).ir)


def test_include_foreach_clean_ups_and_lowering_need_no_program():
    others = f"""transform.named_sequence @each(%one: !op {{transform.consumed}}) {{
      {tile("%t", "%one", [4, 8, 4])}
      transform.yield
    }}"""
    ops = [
        MATMUL,
        "transform.foreach %matmul : !op { ^bb0(%one: !op):",
        "  transform.include @each failures(propagate) (%one) : (!op) -> () }",
        FUNCTION,
        "%v = transform.structured.vectorize_children_and_apply_patterns %f : (!op) -> !op",
        "transform.apply_cse to %v : !op",
        "transform.apply_patterns to %v {",
        '  transform.apply_patterns.vector.lower_contraction lowering_strategy = "dot" } : !op',
    ]
    result = converted(script(*ops, others=others), "yaml")
    everything = "vectorize: {match: {interface: linalg}, optional: true}"
    assert steps_of(result) == [TILE_STEP, everything, "lowering: {contraction: dot}"]
    assert result.remarks[0].endswith("these are left out: `apply_cse`")


def test_ops_on_buffers_need_no_program():
    ops = [
        "%b = transform.bufferization.one_shot_bufferize %root : (!op) -> !op",
        MATMUL.replace("%root", "%b"),
        f"%t, %l = transform.structured.tile_using_forall %matmul tile_sizes [4, 5] : {types(2)}",
        f"%i, %j = transform.loop.forall_to_for %l : {types(2)}",
        "%p = transform.structured.promote %t {operands_to_promote = [1], use_alloca}"
        " : (!op) -> !op",
        "%s = transform.structured.convert_to_loops %p : (!op) -> !op",
        FUNCTION.replace("%root", "%b"),
        '%g = transform.apply_registered_pass "convert-linalg-to-affine-loops" to %f'
        " : (!op) -> !op",
    ]
    assert steps_of(converted(script(*ops, root="consumed"), "yaml")) == [
        "bufferize: {match: {interface: linalg}, optional: true}",
        "tile: {match: linalg.matmul, sizes: [4, 5]}",
        "promote: {operands: [1], allocation: stack}",
        "lower",
        "lower: {match: {interface: linalg}, to: affine, optional: true}",
    ]


@pytest.mark.parametrize("use", ["collect", "foreach"])
def test_matchers_by_name(use):
    others = f"""transform.named_sequence @is(%one: !op {{transform.readonly}}) -> !op {{
      transform.match.operation_name %one ["linalg.matmul"] : !op
      transform.yield %one : !op
    }}
    transform.named_sequence @do(%one: !op {{transform.consumed}}) {{
      {tile("%t", "%one", [4, 8, 4])}
      transform.yield
    }}"""
    ops = {
        "collect": [
            "%all = transform.collect_matching @is in %root : (!op) -> !op",
            "transform.include @do failures(propagate) (%all) : (!op) -> ()",
        ],
        "foreach": ["%new = transform.foreach_match in %root @is -> @do : (!op) -> !op"],
    }
    text = script(*ops[use], others=others, root="consumed")
    assert steps_of(converted(text, "yaml", DENSE)) == [TILE_STEP]


def test_the_programs_own_script():
    assert steps_of(converted(None, "yaml", DENSE + script(*TILED))) == [TILE_STEP]


def test_other_loops_get_a_remark():
    coarse = (
        "%t, %l:2 = transform.structured.fuse %matmul tile_sizes [4, 0, 4] interchange [2, 0, 1] : "
    )
    assert OTHER_LOOPS in converted(script(MATMUL, coarse + types(3)), "yaml", DENSE).remarks


@pytest.mark.parametrize(
    ("ops", "program", "said"),
    [
        (
            [MATMUL, "%s = transform.structured.transpose_matmul %matmul : (!op) -> !op"],
            None,
            "strategy:5:10: `transform.structured.transpose_matmul` has no step",
        ),
        (
            [
                MATMUL,
                "%p = transform.get_producer_of_operand %matmul[2] : (!op) -> !op",
                tile("%t", "%p", [2]),
            ],
            None,
            "which op it works on depends on the program",
        ),
        (
            [
                MATMUL,
                "%p = transform.structured.pack %matmul packed_sizes = [4, 0, 0] : (!op) -> !op",
            ],
            None,
            "`transform.structured.pack` cannot be written as a step: `pack` packs m, n and k",
        ),
        (
            [
                MATMUL,
                "%r:4 = transform.structured.tile_reduction_using_for %matmul "
                f"by tile_sizes = [0, 0, 0] : {types(4)}",
            ],
            None,
            "cannot be written as a step: it tiles no loop",
        ),
        (
            [MATMUL, "transform.structured.vectorize %matmul : !op"],
            matmul(256, 256, 256),
            "strategy:5:5: `transform.structured.vectorize`",
        ),
    ],
)
def test_a_refusal_names_the_op(ops, program, said):
    assert said in refusal(script(*ops), "yaml", program)

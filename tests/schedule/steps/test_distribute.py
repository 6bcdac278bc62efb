import pytest

from tests.support import oracle
from tests.support.checking import check
from tests.support.outline import outline
from tests.support.programs import function, op
from tests.support.transforming import matmul, refusal

BATCH = function("a:3x10x4 b:3x4x9 c:3x10x9", op("batch_matmul", "a, b", "c"))


def tile(sizes, grid, methods="cyclic", loop="for", **keys):
    distribute = {"grid": grid, "methods": methods, **keys}
    return {"tile": {"sizes": sizes, "loop": loop, "distribute": distribute}}


def test_the_three_methods_in_one_grid():
    methods = ["exactly_one", "cyclic", "at_most_one"]
    result = check(BATCH, [tile([1, 2, 4, 2], [3, 2, 5], methods, mapping="gpu_blocks")], threads=2)
    assert [line.strip() for line in outline(result.ir).splitlines()[:4]] == [
        "forall 0..3, 0..2, 0..5",
        "for ≤2..10 by 4",
        "if",
        "for 0..4 by 2",
    ]
    assert "mapping = [#gpu.block<z>, #gpu.block<y>, #gpu.block<x>]" in result.ir
    oracle.assert_same_results(BATCH, result.ir)


def test_cyclic_takes_a_dynamic_size_and_more_processors_than_tiles():
    inputs = {0: {"shape": [9, 4]}, 2: {"shape": [9, 8]}}
    result = check(matmul("?", 4, 8), [tile([4, 4], [7])], inputs=inputs, threads=2)
    assert "gpu" not in result.ir


FOUR_LOOPS = function("x:2x2x2x2", op("abs", "x", "x"))


@pytest.mark.parametrize(
    ("program", "step", "message"),
    [
        (
            matmul(10, 4, 4),
            tile([4], [2], "at_most_one"),
            "loop 0 has 3 tiles, which `at_most_one` cannot put on 2 processors\n"
            "use `cyclic`, or `exactly_one` with 3 processors",
        ),
        (matmul(10, 4, 4), tile([4], [4], "exactly_one"), "`exactly_one` cannot put on 4"),
        (matmul("?", 4, 4), tile([4], [4], "at_most_one"), "whose size is dynamic\nuse `cyclic`"),
        (
            matmul(8, 8, 8),
            tile([4, 0, 4], [2, 2]),
            "loops are [0]\ntile more of them, or use `grid: [2]`",
        ),
        (matmul(8, 8, 8), tile([0, 0, 4], [2]), "threads on a reduction loop would race"),
        (matmul(8, 8, 8), tile([4], [2], loop="affine"), "cannot be affine ones"),
        (FOUR_LOOPS, tile([1] * 4, [2] * 4, mapping="gpu_blocks"), "GPU blocks have 3 dimensions"),
    ],
)
def test_refusals(program, step, message):
    assert message in refusal(program, [step]).message

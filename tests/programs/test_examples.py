"""The programs in examples/ verify, and MLIR's runner computes the same from the returned IR."""

import pytest

from tests.support import oracle
from tests.support.checking import check
from tests.support.examples import EXAMPLES, example
from tests.support.oracle_main import Harness
from tests.support.strategies import assert_all_vectorized, tile_and_vectorize

SIZES = {"B": 2, "M": 5, "K": 7, "N": 19, "ITERS": 2}
SHAPES = {"matmul_dynamic": {0: [5, 7], 1: [7, 19], 2: [5, 19]}, "mlp_dynamic_batch": {0: [3, 512]}}
# A variance, which must not be negative.
RANGES = {"conv_block": {"6": {"range": [0.5, 1.5]}}}


def names(folder):
    return [f"{folder}/{path.stem}" for path in sorted(EXAMPLES.glob(f"{folder}/*.mlir"))]


@pytest.mark.parametrize("name", names("kernels") + names("pytorch"))
def test_a_program_verifies_as_it_is_and_vectorized(name):
    text, stem = example(name, **SIZES), name.partition("/")[2]
    shapes = SHAPES.get(stem, {})
    inputs = {str(n): {"shape": shape} for n, shape in shapes.items()} | RANGES.get(stem, {})
    check(text, inputs=inputs)
    result = check(text, tile_and_vectorize(16), inputs=inputs)
    assert_all_vectorized(result)
    arguments = Harness(text, None).random_arguments(shapes)
    for number in map(int, RANGES.get(stem, {})):
        arguments[number] = abs(arguments[number]) + 1
    wanted, actual = (oracle.run(each, arguments) for each in (text, result.ir))
    oracle.assert_close(actual[-1], wanted[-1])


@pytest.mark.parametrize("name", names("classic"))
def test_a_classic_program_verifies(name):
    result = check(example(name, **SIZES))
    if name == "classic/matmul":
        assert result.stdout.split()[1] == str(SIZES["K"])

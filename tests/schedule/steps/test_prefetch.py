import re

import pytest

import tilewright
from tests.support.checking import check
from tests.support.networks import layers
from tests.support.transforming import matmul, refusal, transformed

PACKED = {"promote": {"operands": [1], "inner_tiles": {1: [0, 16]}}}


def tile(*sizes, **keys):
    return {"tile": {"sizes": list(sizes), **keys}}


def prefetch(*operands, **keys):
    return {"prefetch": {"operands": list(operands), **keys}}


def fetched(steps, program):
    """What each prefetch asks for, found by printing its indices in its place."""

    def printing(found):
        return "\n".join(f"vector.print {index} : index" for index in found[1].split(", "))

    text = re.sub(r"memref\.prefetch %\w+\[(.*?)\].*", printing, transformed(program, steps).ir)
    return [int(word) for word in check(text).stdout.split()]


def test_each_trip_fetches_the_next_panel_bit_by_bit():
    steps = [PACKED, tile(2, 16, 1, interchange=[1, 0, 2]), prefetch(1)]
    panel = 8 * 16
    assert fetched(steps, matmul(4, 8, 32)) == list(range(panel, 3 * panel, 8))


def test_scattered_rows_are_fetched_line_by_line():
    found = fetched([tile(0, 32), prefetch(2, ahead=3)], matmul(2, 1, 64))
    lines = [(row, start + n) for start in (96, 128) for row in (0, 1) for n in (0, 16)]
    assert list(zip(found[::2], found[1::2], strict=True)) == lines


@pytest.mark.parametrize("sizes", [(5, 7, 33), ("?", "?", "?")])
def test_it_changes_no_result_and_never_faults(sizes):
    steps = [tile(4, 16, 1), prefetch(0, 1, depth=1, ahead=1000, cache=1), "vectorize"]
    assert check(matmul(*sizes), steps).ir.count("locality<3>") == 2


@pytest.mark.parametrize(
    ("steps", "reason"),
    [
        ([prefetch(0)], "no loop around it moves on"),
        ([tile(4), prefetch(3)], "operand 3 is no buffer"),
        ([tile(4, 16), prefetch(0, depth=1)], "reads the same part"),
        ([tile(0, 16), prefetch(1)], "would be asked for at once"),
    ],
)
def test_refusals(steps, reason):
    assert reason in refusal(matmul(8, 256, 64), steps).message


def test_auto_fetches_large_weights_ahead():
    text, weights = layers([512, 256])
    (kernel,) = tilewright.transform(text, weights=weights, target="haswell").kernels
    assert "- prefetch: {operands: [1]}" in kernel.strategy

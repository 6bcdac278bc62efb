import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from iree.compiler import ir

from tilewright.ir.affine import Affine, loop_index
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.context import new_context
from tilewright.ir.edit import walk
from tilewright.ir.maps import read_map, write_map

NEST = """
func.func @f(%buffer: memref<{size}xf32>, %any: index) {{
  %c0 = arith.constant 0 : index
  %outer = arith.constant {outer} : index
  %inner = arith.constant {inner} : index
  %n = memref.dim %buffer, %c0 : memref<{size}xf32>
  scf.for %i = %c0 to %n step %outer {{
    %block = affine.min affine_map<(i, n) -> ({outer}, n - i)>(%i, %n)
    scf.for %j = %c0 to %block step %inner {{
      %tile = affine.min affine_map<(j, n) -> ({inner}, n - j)>(%j, %block)
      %next = affine.apply affine_map<(x) -> (x + 1)>(%any)
      %all = vector.create_mask %n, %i, %j, %block, %tile, %any, %next : vector<1x1x1x1x1x1x1xi1>
    }}
  }}
  return
}}
"""
CONTEXT = new_context()


def nest(size, outer, inner):
    module = ir.Module.parse(NEST.format(size=size, outer=outer, inner=inner), CONTEXT)
    mask = next(op for op in walk(module.operation) if op.name == "vector.create_mask")
    bounds = Bounds()
    return module, bounds, [bounds.of(value) for value in mask.operands]


@pytest.mark.parametrize("size", ["?", 1021, 960])
def test_tiles_stay_inside_their_buffer(size):
    _module, bounds, (n, i, j, block, tile, *_) = nest(size, 512, 64)
    assert bounds.proves(i + j + tile <= n)
    assert not bounds.proves(i + j + tile < n)
    assert bounds.proves(j // 64 < block.ceildiv(64))
    assert bounds.most(tile) == 64


def test_a_tile_that_divides_is_always_full():
    _module, bounds, (*_, tile, _, _) = nest(960, 512, 64)
    assert bounds.range(tile) == (64, 64)


def test_static_sizes_leave_one_remainder():
    _module, bounds, (*_, tile, _, _) = nest(1021, 512, 64)
    assert bounds.values(tile) == {64, 61}
    _module, bounds, (*_, tile, _, _) = nest("?", 512, 64)
    assert bounds.values(tile) is None


def test_arithmetic_that_may_wrap_proves_nothing():
    _module, bounds, (*_, value, following) = nest(8, 4, 2)
    assert not bounds.proves(following > value)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(
    st.tuples(st.integers(1, 60), st.integers(1, 24), st.integers(1, 9)),
    st.lists(st.integers(-3, 3), min_size=6, max_size=6),
    st.integers(2, 7),
)
def test_bounds_hold_for_every_iteration(sizes, factors, divisor):
    def combine(i, j, block, tile):
        parts = [i, j, block, tile, (i + j) // divisor, (j + tile) % divisor]
        return sum(part * factor for part, factor in zip(parts, factors, strict=True))

    size, outer, inner = sizes
    seen = {
        combine(i, j, min(outer, size - i), min(inner, min(outer, size - i) - j))
        for i in range(0, size, outer)
        for j in range(0, min(outer, size - i), inner)
    }
    _module, bounds, (_, *variables, _, _) = nest(*sizes)
    expression = combine(*variables)
    least, most = bounds.range(expression)
    assert least <= min(seen)
    assert max(seen) <= most
    if (values := bounds.values(expression)) is not None:
        assert seen <= values


@pytest.mark.parametrize("sizes", [(50, 24, 5), (48, 24, 6), (7, 24, 4), (61, 8, 3)])
def test_the_values_of_a_tiles_size_are_known_and_complete(sizes):
    size, outer, inner = sizes
    blocks = {min(outer, size - i) for i in range(0, size, outer)}
    tiles = {min(inner, block - j) for block in blocks for j in range(0, block, inner)}
    _module, bounds, (*_, block, tile, _, _) = nest(*sizes)
    assert blocks <= bounds.values(block) <= set(range(1, outer + 1))
    assert tiles <= bounds.values(tile) <= set(range(1, inner + 1))


def test_maps_survive_a_round_trip():
    i, j = loop_index(0), loop_index(1)
    results = (2 * i + j - 3, (i + 1) // 4, j % 8, Affine.of(0))
    with CONTEXT:
        assert read_map(write_map(results, 2)) == results

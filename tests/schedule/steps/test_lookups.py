import numpy as np
import pytest

import tilewright
from tests.support.checking import check

STEPS = [{"tile": {"sizes": [1, 16]}}, "vectorize"]


def lookup(indices, kind="memref"):
    """`indices` makes %row and %column from the loops' %i and %j, and the element %k."""
    table = f"{kind}<40x40xf32>"
    load = "memref.load" if kind == "memref" else "tensor.extract"
    return f"""#each = affine_map<(i, j) -> (i, j)>
    func.func @f(%table: {table}, %keys: memref<3x37xi32>, %out: memref<3x37xf32>) {{
      linalg.generic {{indexing_maps = [#each, #each], iterator_types = ["parallel", "parallel"]}}
          ins(%keys : memref<3x37xi32>) outs(%out : memref<3x37xf32>) {{
      ^bb0(%key: i32, %o: f32):
        %i = linalg.index 0 : index
        %j = linalg.index 1 : index
        %k = arith.index_cast %key : i32 to index
        {indices}
        %v = {load} %table[%row, %column] : {table}
        linalg.yield %v : f32
      }}
      return
    }}"""


def applied(row, column):
    pairs = ("row", row), ("column", column)
    return "\n".join(
        f"%{name} = affine.apply affine_map<(i, j, k) -> ({index})>(%i, %j, %k)"
        for name, index in pairs
    )


@pytest.mark.parametrize("kind", ["memref", "tensor"])
@pytest.mark.parametrize(
    ("row", "column", "access"),
    [
        ("i", "j + i", "transfer_read"),
        ("j", "2 * i", "transfer_read"),
        ("i", "k", "gather"),
        ("i", "j floordiv 2", "gather"),
        ("j", "j", "from_elements"),
    ],
)
def test_loads_by_index_are_as_wide_as_they_can_be(kind, row, column, access):
    result = check(lookup(applied(row, column), kind), STEPS, inputs={1: {"range": [0, 39]}})
    used = {name for name in ("gather", "from_elements") if f"vector.{name}" in result.ir}
    assert (used or {"transfer_read"}) == {access}


def test_indices_that_lie_close_together_are_picked_from_one_register():
    kernel = tilewright.compile(lookup(applied("i", "k")), {"steps": STEPS}, verify=False)
    table, out = np.arange(1600, dtype="f4").reshape(40, 40), np.zeros((3, 37), "f4")
    keys = np.array([np.arange(37) // 3 + 27, np.arange(37)[::-1] // 5, np.arange(37) % 9], "i4")
    kernel(table, keys, out)
    np.testing.assert_array_equal(out, np.take_along_axis(table[:3], keys, 1))
    for stray in (40, -1):
        keys[0, 31] = stray
        with pytest.raises(tilewright.InputError, match="out of bounds"):
            kernel(table, keys, out)


def test_a_run_of_indices_past_the_end_is_a_fault():
    kernel = tilewright.compile(lookup(applied("i", "j + 4")), {"steps": STEPS}, verify=False)
    with pytest.raises(tilewright.InputError, match="out of bounds"):
        kernel(np.zeros((40, 40), "f4"), np.zeros((3, 37), "i4"), np.zeros((3, 37), "f4"))

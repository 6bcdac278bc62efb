import re

import pytest

import tilewright

MAKE = "%m = memref.alloc(%n) : memref<?xf32>\nmemref.store %x, %m[%c0] : memref<?xf32>"
FREE = "memref.dealloc %m : memref<?xf32>"
LOOP = "scf.for %i = %c0 to %n step %n {{\n{}\n}}"
LATE_READ = "memref.load %m[%c0] : memref<?xf32>"


@pytest.mark.parametrize(
    ("body", "is_apart"),
    [
        (MAKE, True),
        (LOOP.format(f"{MAKE}\n{FREE}"), True),
        (LOOP.format(MAKE), False),
        (f"{MAKE}\n{FREE}\n{LATE_READ}", False),
    ],
    ids=["kept to the end", "freed in its loop", "left by a loop", "read after its end"],
)
def test_llvm_takes_buffers_to_be_apart_only_if_it_sees_each_end(body, is_apart):
    text = (
        f"func.func @f(%n: index, %x: f32) {{\n%c0 = arith.constant 0 : index\n{body}\nreturn\n}}"
    )
    code = tilewright.compile(text, "steps: []", verify=False).llvm
    declaration = re.search(r"declare .*tilewright_allocate", code)[0]
    assert ("noalias" in declaration) == is_apart

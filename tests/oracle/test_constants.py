"""The kernel, the reference and MLIR's runner each read every form of constant in every type."""

import ml_dtypes
import numpy as np
import pytest

import tilewright
from tests.support import constants, oracle
from tests.support.evaluating import evaluate
from tests.support.oracle_main import DTYPES

# Around a byte of booleans, and the size from which MLIR prints hex.
SHAPES = [(), (1,), (8,), (9,), (3, 7), (101,), (5, 37)]


def awkward_values(dtype, shape, seed):
    random = np.random.default_rng(seed)
    if dtype == np.bool_:
        return np.asarray(random.random(shape) < 0.6)
    if np.dtype(dtype).kind == "i":
        limits = np.iinfo(dtype)
        choices = [limits.min, limits.max, -1, 0, 1, 77]
    else:
        limits = ml_dtypes.finfo(dtype)
        choices = [limits.max, limits.smallest_subnormal, -0.0, 0.1, -3, np.inf, -np.inf]
    return np.asarray(random.choice(np.array(choices, dtype), shape))


def program(element, holder, forms):
    """A function that returns many constants, and their values."""
    lines, globals_, types, arrays, blobs = [], [], [], [], {}
    for form in forms:
        # MLIR's own tools crash on a resource of rank 0.
        for shape in SHAPES[form == "resource" :]:
            n, sizes = len(arrays), "".join(f"{size}x" for size in shape) + element
            array = constants.fit_to(form, awkward_values(DTYPES[element], shape, n))
            value = constants.attribute(form, array, f"blob{n}")
            blobs |= {f"blob{n}": array} if form == "resource" else {}
            types.append(f"{holder}<{sizes}>")
            arrays.append(array)
            if holder == "tensor":
                lines.append(f"%r{n} = arith.constant {value} : {types[-1]}")
            else:
                globals_.append(f"memref.global constant @g{n} : {types[-1]} = {value}")
                lines.append(f"%r{n} = memref.get_global @g{n} : {types[-1]}")
    returned = f"return {', '.join(f'%r{n}' for n in range(len(types)))} : {', '.join(types)}"
    function = [f"func.func @f() -> ({', '.join(types)}) {{", *lines, returned, "}"]
    return "\n".join([*globals_, *function, constants.resources(blobs)]), arrays


def assert_same_bits(found, wanted):
    for one, other in zip(found, wanted, strict=True):
        assert (one.shape, one.tobytes()) == (other.shape, other.tobytes())


@pytest.mark.parametrize("holder", ["tensor", "memref"])
@pytest.mark.parametrize("element", DTYPES)
def test_every_form_is_read_right(element, holder):
    text, arrays = program(element, holder, constants.FORMS)
    assert_same_bits(evaluate(text).results, arrays)
    kernel = tilewright.compile(text, "steps: []", verify=False)
    assert_same_bits(kernel(), arrays)


@pytest.mark.parametrize("element", DTYPES)
def test_mlir_reads_the_same_values(element):
    # Its runner takes no resource of booleans or indices.
    forms = constants.FORMS[: -1 if element in ("i1", "index") else None]
    text, arrays = program(element, "tensor", forms)
    assert_same_bits(oracle.run(text, []), arrays)


@pytest.mark.parametrize("value", ["true", "false"])
@pytest.mark.parametrize("strategy", ["steps: []", "auto"])
def test_a_mask_of_one_value_selects_everywhere(value, strategy):
    text = f"""func.func @f(%x: tensor<5x37xi32>) -> tensor<5x37xi32> {{
      %mask = arith.constant dense<{value}> : tensor<5x37xi1>
      %seven = arith.constant dense<7> : tensor<5x37xi32>
      %y = arith.select %mask, %seven, %x : tensor<5x37xi1>, tensor<5x37xi32>
      return %y : tensor<5x37xi32>
    }}"""
    result = tilewright.compile(text, strategy)(np.ones((5, 37), np.int32))
    assert (result == (7 if value == "true" else 1)).all()


def test_a_vectorized_fill_of_booleans_reaches_every_element():
    text = """func.func @f(%m: memref<41xi1>) {
      %true = arith.constant true
      linalg.fill ins(%true : i1) outs(%m : memref<41xi1>)
      return
    }"""
    flags = np.zeros(41, bool)
    tilewright.compile(text)(flags)
    assert flags.view(np.uint8).tolist() == [1] * 41

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import tilewright
from tests.support.checking import check
from tests.support.image_networks import Network
from tests.support.transforming import matmul, refusal
from tilewright.errors import VerificationError
from tilewright.schedule.steps.winograd import matrices

LAYOUTS = {"nhwc_hwcf": "nHWc rscf nhwf", "nchw_fchw": "ncHW fcrs nfhw"}


def conv(n=1, h=8, w=8, c=4, f=8, *, r=3, layout="nhwc_hwcf", element="f32", stride=1):
    def around(size):
        return size if size == "?" else (size - 1) * stride + r

    sizes = {"n": n, "h": h, "w": w, "c": c, "f": f, "r": r, "s": r, "H": around(h), "W": around(w)}
    x, g, y = (
        f"memref<{'x'.join(str(sizes[d]) for d in word)}x{element}>"
        for word in LAYOUTS[layout].split()
    )
    return f"""func.func @f(%x: {x}, %g: {g}, %y: {y}) {{
      linalg.conv_2d_{layout} {{strides = dense<{stride}> : vector<2xi64>}}
        ins(%x, %g : {x}, {g}) outs(%y : {y})
      return
    }}"""


@pytest.mark.parametrize("tile", matrices.POINTS)
def test_the_matrices_are_exact(tile):
    found = matrices.transforms(tile)
    filters = np.array(found.filter) / np.array(found.divisors)[:, None]
    products = np.einsum("op,pt,pd->otd", found.output, filters, found.input)
    outputs, taps, pixels = np.indices(products.shape)
    np.testing.assert_allclose(products, outputs + taps == pixels, atol=1e-14)
    for numbers in vars(found).values():
        assert np.array_equal(np.float32(numbers), numbers)


@pytest.mark.parametrize(
    ("program", "steps"),
    [
        (conv(), ["winograd"]),
        (conv(2, 5, 7, 3, 5, layout="nchw_fchw"), [{"winograd": {"tile": 2}}]),
        (conv(h=6, w=3, c=1, element="f64"), ["winograd", {"tile": {"sizes": [1]}}, "vectorize"]),
        (conv("?", "?", "?"), [{"tile": {"sizes": [1, 8, 6], "loop": "parallel"}}, "winograd"]),
        (conv(h=4, w=4, c=260), [{"greedy": {"steps": [{"winograd": {"match": "linalg.conv*"}}]}}]),
    ],
    ids=["whole tiles", "partial tiles", "f64", "dynamic sizes", "long sums"],
)
def test_it_convolves(program, steps):
    assert "strides = " not in check(program, steps).ir


def test_nan_and_infinity_stay_in_their_windows():
    random = np.random.default_rng(0)
    x, g = (random.uniform(0.5, 1, shape).astype("f4") for shape in [(1, 10, 10, 4), (3, 3, 4, 8)])
    x[0, 3, 3, 0], x[0, 8, 9, 1] = np.inf, np.nan
    y = np.zeros((1, 8, 8, 8), "f4")
    tilewright.compile(conv(), "steps: [winograd]", verify=False)(x, g, y)
    wanted = np.einsum("nhwcrs,rscf->nhwf", sliding_window_view(x, (3, 3), (1, 2)), g)
    assert np.isinf(wanted).any()
    np.testing.assert_allclose(y, wanted, rtol=1e-5)


def test_verification_still_sees_a_small_fault(monkeypatch):
    right = matrices.transforms(4)
    wrong = matrices.Transforms(**vars(right) | {"divisors": [*right.divisors[:-1], 1.001]})
    monkeypatch.setattr("tilewright.schedule.steps.winograd.passes.transforms", lambda _: wrong)
    with pytest.raises(VerificationError, match=r"first changed with step 1 \(winograd"):
        check(conv(c=64), ["winograd"])


@pytest.mark.parametrize(
    ("program", "reason"),
    [
        (matmul(4, 4, 4), "no convolution in two dimensions"),
        (conv(r=5), "not 3 x 3"),
        (conv(stride=2), "not 3 x 3 with strides"),
        (conv(element="f16"), "other types round too much"),
        (conv(element="i32"), "all f32 or all f64"),
        (conv(h="?"), "no constant bound"),
    ],
)
def test_refusals(program, reason):
    assert reason in refusal(program, ["winograd"]).message


def test_auto_takes_it_for_constant_filters_and_transforms_those_once():
    net = Network((1, 32, 32, 24))
    model = tilewright.compile(net.text(net.relu(net.conv("%x", 32))), weights=net.weights)
    (kernel,) = model.kernels
    assert "- winograd" in kernel.strategy
    assert "optional" not in kernel.strategy
    run, prepare = (model.parts[f"{kernel.name}{it}"].llvm for it in ("", ".prepare"))
    assert ("fdiv" in run, "fdiv" in prepare) == (False, True)
    assert "winograd" not in tilewright.transform(conv(1, 32, 24, 32, 32)).strategy


def test_a_batch_loop_may_be_called_a_reduction():
    generic = check(conv(n=2), ["generalize"]).ir
    result = check(generic.replace('["parallel"', '["reduction"', 1), ["winograd"])
    assert "linalg.batch_matmul" in result.ir

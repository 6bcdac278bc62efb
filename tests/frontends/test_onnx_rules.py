import re

import ml_dtypes
import numpy as np
import pytest

import tilewright
from tests.support.importing import assert_matches_source, compiled, onnx_file, random, refusal
from tilewright import frontends


def whole(dtype, *shape):
    limits = np.iinfo(dtype)
    return np.random.default_rng(shape).integers(limits.min, limits.max, shape, dtype, True)


CONSTANTS = {
    "w": whole(np.int8, 6, 2, 3, 3),
    "filters": random(4, 3, 3, 2),
    "nibbles": whole(np.int8, 5, 8).astype(ml_dtypes.int4),
    "scale": np.float32(0.37),
    "three": np.array([3]),
    "one": np.array(1),
    "sizes": np.array([3, 7]),
    "rows": np.array([[2], [-3], [2]]),
}
# The graph, and its inputs.
CASES = {
    "unsigned 64 bits": (
        "(uint64[9] a, uint64[9] b) => (uint64[9] q, uint64[9] m, bool[9] l, double[9] d)"
        " {q = Div(a, b) m = Max(a, b) l = Less(a, b) d = Cast<to = 11>(a)}",
        [whole(np.uint64, 9), whole(np.uint64, 9, 1).ravel()],
    ),
    "4-bit weights and 8-bit floats": (
        "(float[5,8] x) => (float[5,8] y) {d = DequantizeLinear(nibbles, scale) p = Mul(x, d)"
        " e = Cast<to = 17>(p) y = Cast<to = 1>(e)}",
        [random(5, 8) * 200],
    ),
    "a grouped product of bytes": (
        "(uint8[n,4,5,6] x, uint8 p, int8 q) => (int32[n,6,3,6] y)"
        " {y = ConvInteger<group = 2, pads = [1, 1, 1, 1], strides = [2, 1]>(x, w, p, q)}",
        [whole(np.uint8, 2, 4, 5, 6), np.array(200, np.uint8), np.array(-7, np.int8)],
    ),
    "the largest, with ties": (
        "(int32[2,11] x) => (int32[2,3] y, int64[2,3] i) {y, i = TopK(x, three)}",
        [whole(np.int32, 2, 11) % 4],
    ),
    "a grouped transposed convolution": (
        "(float[1,4,3,3] x) => (float[1,6,6,7] y) {y = ConvTranspose<group = 2, strides = [2, 3],"
        " pads = [1, 0, 0, 2], output_padding = [0, 1]>(x, filters)}",
        [random(1, 4, 3, 3)],
    ),
    "a grid": (
        "(float[1,2,4,5] x, float[1,3,3,2] g) => (float[1,2,3,3] y, float[1,2,3,3] z)"
        ' {y = GridSample(x, g) z = GridSample<mode = "cubic", padding_mode = "reflection">(x, g)}',
        [random(1, 2, 4, 5), random(1, 3, 3, 2) / 2],
    ),
    "resizing with antialiasing": (
        '(float[1,1,8,5] x) => (float[1,1,3,7] y) {y = Resize<mode = "linear", antialias = 1,'
        " axes = [2, 3]>(x, , , sizes)}",
        [random(1, 1, 8, 5)],
    ),
    "a scan and a reversed sum": (
        "(float[2] s, float[3,2] x) => (float[2] last, float[3,2] y) {last, all = Scan(s, x)"
        " <num_scan_inputs = 1, body = b (float[2] h, float[2] v) => (float[2] n, float[2] o)"
        " {t = Mul(h, v) n = Tanh(t) o = Add(n, v)}>"
        " y = CumSum<reverse = 1, exclusive = 1>(all, one)}",
        [random(2), random(3, 2)],
    ),
    "a scatter that keeps the largest": (
        "(float[3,4] x, float[3,4] u) => (float[3,4] y)"
        ' {y = ScatterND<reduction = "max">(x, rows, u)}',
        [random(3, 4), random(4, 3).reshape(3, 4)],
    ),
    "padding that wraps": (
        "(float[3,4] x) => (float[8,6] y) {p = Constant<value_ints = [4, 0, 1, 2]>()"
        ' y = Pad<mode = "wrap">(x, p)}',
        [random(3, 4)],
    ),
    "extremes of NaN": (
        "(float[3] x) => (float[3] a, float[3] b, float[3] c)"
        " {a = Max(x, scale) b = Min(x, scale) c = Clip(x, scale, scale)}",
        [np.float32([np.nan, 1, -1])],
    ),
    "a GRU in both directions": (
        "(float[3,2,4] x, float[2,6,4] u, float[2,6,2] r, float[2,12] b, float[2,2,2] h)"
        " => (float[3,2,2,2] y, float[2,2,2] last)"
        ' {y, last = GRU<hidden_size = 2, direction = "bidirectional">(x, u, r, b, "", h)}',
        [random(3, 2, 4), random(2, 6, 4), random(2, 6, 2), random(2, 12), random(2, 2, 2)],
    ),
    "a spectrum": (
        "(float[2,6,1] x) => (float[2,4,2] y) {y = DFT<onesided = 1>(x)}",
        [random(2, 6, 1)],
    ),
    "a slice that is given at run time": (
        "(float[4,5] x, int64[1] a, int64[1] b, int64[1] c, int64[1] d) => (float[4,2] y)"
        " {y = Slice(x, a, b, c, d)}",
        [random(4, 5), *np.array([[9], [1], [-1], [-2]])],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_a_rule_computes_what_the_standard_says(tmp_path, name):
    graph, inputs = CASES[name]
    used = {key: it for key, it in CONSTANTS.items() if key in graph}
    assert_matches_source(frontends.load(onnx_file(tmp_path, graph, used)), *inputs)


def ints(*numbers):
    return np.array(numbers)


POOL = "kernel_shape = [3, 2], ceil_mode = 1"
# The inputs' types and values, and for each result its type and its node. Other operands are below.
MODELS = {
    "windows": (
        {"float[2,2,7,8] x": random(2, 2, 7, 8).round(), "float[2,1,2,2] w": random(2, 1, 2, 2)},
        "float[?,?,?,?] a, int64[?,?,?,?] b = MaxPool<kernel_shape = [3, 2], strides = [2, 2],"
        ' auto_pad = "SAME_LOWER", storage_order = 1>(x)',
        f"float[?,?,?,?] c = AveragePool<{POOL}, strides = [3, 3], pads = [1, 1, 1, 1],"
        " dilations = [2, 2]>(x)",
        f"float[?,?,?,?] d = AveragePool<{POOL}, strides = [2, 3], pads = [0, 0, 2, 1],"
        " count_include_pad = 1>(x)",
        "float[?,?,?,?] e = ConvTranspose<strides = [2, 3], output_shape = [13, 22]>(x, w)",
        "float[?,?,?,?] f = ConvTranspose<strides = [2, 3], pads = [3, 0, 0, 1]>(x, w)",
    ),
    "dynamic sizes": (
        {"float[n,2,h,5] x": random(3, 2, 6, 5).round(), "float[2] v": random(2)},
        "float[?,?,?,?] a = InstanceNormalization(x, v, v)",
        "float[?,?,?,?] b = LRN<size = 3, alpha = 2.0>(x)",
        "int64[?,?,?,?] c = ArgMax<axis = 2, select_last_index = 1>(x)",
        "float[?,?,?,?] d = ReverseSequence<batch_axis = 0, time_axis = 1>(x, lengths)",
        "float[?,?,?,?] e = MaxPool<kernel_shape = [3, 2], pads = [2, 0, 0, 1]>(x)",
        'float[?,?,?,?] f = Resize<mode = "cubic",'
        ' coordinate_transformation_mode = "half_pixel_symmetric">(x, , widths)',
        "float[?,?,?,?] g = Slice(x, starts, ends, axes, steps)",
    ),
    "moves and spectra": (
        {"float[2,2,6,2] x": random(2, 2, 6, 2), "float[2,2,3] t": random(2, 2, 3)},
        "float[?,?,?,?] a = Slice(x, starts, ends, axes, steps)",
        'float[?,?,?,?] b = Pad<mode = "reflect">(x, crop_and_pad, , axes)',
        "float[?,?,?,?] c = DFT<inverse = 1>(x)",
        "float[?,?,?,?] d = AffineGrid(t, image)",
        "float[?,?] e = ReduceProd<keepdims = 0>(x, axes)",
    ),
    "integers": (
        {"uint8[2,4] x": whole(np.uint8, 2, 4), "bool[3,4] m": random(3, 4) > 0},
        "uint8[?,?] a = QLinearMatMul(x, step, zero, bytes, by_column, zeros, wide_step, zero)",
        'uint8[?,?] b = BitShift<direction = "LEFT">(x, amounts)',
        'bool[?,?] c = ScatterND<reduction = "add">(m, twice, m)',
        "int64[?] d = Pow(image, root)",
    ),
}
OPERANDS = {
    "lengths": ints(2, 1, 2),
    "widths": np.float32([1, 1, 1, 1.7]),
    "starts": ints(4, 0),
    "ends": ints(0, 9),
    "axes": ints(2, 1),
    "steps": ints(-2, 1),
    "crop_and_pad": ints(-1, 1, 2, 0),
    "image": ints(2, 3, 3, 4),
    "step": np.float32(0.02),
    "wide_step": np.float32(0.3),
    "by_column": np.float32([0.01, 0.02, 0.03]),
    "zero": np.uint8(120),
    "zeros": np.uint8([100, 128, 140]),
    "bytes": whole(np.uint8, 4, 3),
    "amounts": np.uint8([0, 1, 7, 9]),
    "twice": ints([0], [0], [2]),
    "root": np.float32(0.5),
}


@pytest.mark.parametrize("name", MODELS)
def test_forms_that_the_passes_get_wrong(tmp_path, name):
    inputs, *nodes = MODELS[name]
    results = ", ".join(node.partition(" = ")[0] for node in nodes)
    body = " ".join(re.sub(r"\w+\[[?,]+\] ", "", node) for node in nodes)
    used = {key: it for key, it in OPERANDS.items() if key in re.findall(r"\w+", body)}
    path = onnx_file(tmp_path, f"({', '.join(inputs)}) => ({results}) {{{body}}}", used)
    assert_matches_source(frontends.load(path), *inputs.values())


def test_what_the_passes_get_wrong_and_no_rule_mends_is_refused(tmp_path):
    graph = """(float[1,1,h,4] x, uint8[1,1,2,2] u) => (float[1,1,?,2] a, uint8[1,1,2,3] b) {
        a = AveragePool<kernel_shape = [3, 2], strides = [2, 2], auto_pad = "SAME_LOWER">(x)
        b = Resize<mode = "linear">(u, , widths)}"""
    message = refusal(onnx_file(tmp_path, graph, {"widths": OPERANDS["widths"]}))
    assert "AveragePool at `a`: this padding, with dilations or dynamic sizes," in message
    assert "not supported as Resize(uint8[1,1,2,2], constant) with mode = 'linear'" in message


def test_a_refusal_does_not_take_an_unknown_rank_for_a_scalar(tmp_path):
    graph = """(uint8[1,1,1,2,2] u) => (uint8[1,1,2,3] b) {
        zero = Constant<value_ints = [0]>()
        axes = Abs(zero)
        image = Squeeze(u, axes)
        b = Resize<mode = "linear">(image, , widths)}"""
    message = refusal(onnx_file(tmp_path, graph, {"widths": OPERANDS["widths"]}))
    assert "Resize(uint8[...], constant)" in message


def test_a_product_of_bytes_is_one_with_sums_beside_it(tmp_path):
    graph = "(uint8[2,9,32] x, uint8 p) => (int32[2,9,20] y) {y = MatMulInteger(x, w, p, q)}"
    w, q, x = whole(np.int8, 32, 20), whole(np.int8, 20), whole(np.uint8, 2, 9, 32)
    kernel = tilewright.compile(onnx_file(tmp_path, graph, {"w": w, "q": q}))
    assert "vector.contract" in kernel.ir
    assert not any(type_ in kernel.ir for type_ in ("f32", "f64", "xi64"))
    with kernel.on_trial():
        found = kernel(x, np.array(131, np.uint8))
    np.testing.assert_array_equal(found, (x.astype(int) - 131) @ (w.astype(int) - q))


def test_axes_may_be_an_input_and_a_fault_names_its_node(tmp_path):
    graph = (
        "(float[3,2,2] x, int64[1] a) => (float[3,2] y) {[sum] y = ReduceSum<keepdims = 0>(x, a)}"
    )
    kernel, x = compiled(onnx_file(tmp_path, graph), inputs={1: {"value": 1}}), random(3, 2, 2)
    for axis in (1, -1):
        np.testing.assert_allclose(kernel(x, np.array([axis])), x.sum(axis), rtol=1e-6)
    with pytest.raises(tilewright.InputError, match=r"^ir: in `sum`: .*shape that the model decl"):
        kernel(x, np.array([0]))


def test_a_log_probability_near_zero_keeps_its_digits(tmp_path):
    kernel = compiled(onnx_file(tmp_path, "(float[3] x) => (float[3] y) {y = LogSoftmax(x)}"))
    assert kernel(np.float32([5, -15, -15]))[0] == pytest.approx(-2 * np.exp(-20), rel=1e-5, abs=0)


def test_values_far_from_one_neither_overflow_nor_cancel(tmp_path):
    graph = """(float[3,2] x)
        => (float[3,2] p, float[3] l, float[3,2] r, float[3,2] s, float[3,2] n) {
        p = Softplus(x) l = ReduceLogSumExp<keepdims = 0>(x, axes) r = Mod<fmod = 1>(x, tenth)
        root = Sqrt(x) s = Sign(root) n = MeanVarianceNormalization<axes = [1]>(x)}"""
    constants = {"axes": np.array([1]), "tenth": np.float32(0.1)}
    x = np.float32([[1e4, 1e4 + 1], [-200, -201], [1e18, 0]])
    found = compiled(onnx_file(tmp_path, graph, constants), verify=False)(x)
    wanted = (
        np.logaddexp(x, 0),
        np.logaddexp(*x.T),
        np.fmod(x, constants["tenth"]),
        [[1, 1], [np.nan, np.nan], [1, 0]],
        [[-1, 1], [1, -1], [1, -1]],
    )
    for ours, theirs in zip(found, wanted, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-6)


def test_halves_are_summed_in_single_precision(tmp_path):
    graph = (
        "(float16[1,1,1,3000] a, float16[1,1,3000,1] b) => (float16[1,1,1,1] y) {y = MatMul(a, b)}"
    )
    ones = np.ones((1, 1, 1, 3000), np.float16)
    assert_matches_source(frontends.load(onnx_file(tmp_path, graph)), ones, ones.mT)


@pytest.mark.parametrize(
    "between", ["w = Identity(p)", "c = Cast<to = 10>(p) l = Less(s, s) w = Where(l, s, c)"]
)
def test_an_attention_in_f16_keeps_weights_that_f16_cannot_hold(tmp_path, between):
    graph = (
        "(float16[1, 512] s, float16[512, 1] v) => (float16[1, 1] y)"
        f" {{p = Softmax(s) {between} y = MatMul(w, v)}}"
    )
    scores, values = np.full((1, 512), -18, np.float16), np.full((512, 1), 60000, np.float16)
    scores[0, 0] = values[0, 0] = 0
    found = compiled(onnx_file(tmp_path, graph))(scores, values)
    np.testing.assert_allclose(found, 511 * 60000 * np.exp(-18), rtol=1e-3)


def test_a_scatter_with_an_unknown_reduction_is_refused(tmp_path):
    graph = """(float[4] x, int64[2] i, float[2] u) => (float[4] y) {
      y = ScatterElements<reduction = "sub">(x, i, u)
    }"""
    assert "`reduction` must be one of" in refusal(onnx_file(tmp_path, graph))


def test_a_standardization_adds_its_epsilon_to_the_deviation(tmp_path):
    graph = """(float[2] x) => (float[2] y) {
        y = MeanVarianceNormalization<axes = [0], epsilon = 1.5>(x)}"""
    kernel = compiled(onnx_file(tmp_path, graph, opset=29))
    assert kernel(np.float32([1, 2])).tolist() == [-0.25, 0.25]


def test_an_empty_list_of_axes_means_all_in_half_precision_too(tmp_path):
    graph = """(float16[2,1] x) => (float16[2,1] y) {
        y = MeanVarianceNormalization<axes: ints = []>(x)}"""
    assert compiled(onnx_file(tmp_path, graph))(np.float16([[1], [2]])).tolist() == [[-1], [1]]


def test_frames_and_a_quantized_convolution_compute_what_the_standard_says(tmp_path):
    graph = """(float[1,9,1] x, float[4] window, uint8[1,2,4,4] q)
        => (float[1,3,3,2] s, uint8[1,6,2,2] c) {
        s = STFT(x, two, window) c = QLinearConv(q, step, zero, w, step, none, wide, zero, bias)}"""
    constants = {
        "two": np.array(2),
        "w": CONSTANTS["w"],
        "step": np.float32(0.02),
        "wide": np.float32(0.3),
        "zero": np.uint8(120),
        "none": np.int8(0),
        "bias": np.arange(6, dtype=np.int32) * 999,
    }
    program = frontends.load(onnx_file(tmp_path, graph, constants))
    assert_matches_source(program, random(1, 9, 1), random(4), whole(np.uint8, 1, 2, 4, 4))


def test_ops_of_the_newest_opsets(tmp_path):
    graph = """(float[1,4,1] x, float[1,2,1] u, int64[1] start)
        => (int32[1,4,1] bits, float[1,4,1] cache, float[1,4,1] mean) {
        bits = BitCast<to = 6>(x) cache = TensorScatter<mode = "circular">(x, u, start)
        mean = ScatterElements<axis = 1, reduction = "mean">(x, twice, u)}"""
    kernel = compiled(onnx_file(tmp_path, graph, {"twice": ints([[2], [2]])}, opset=29))
    x, update = np.float32([[[1], [2], [3], [4]]]), np.float32([[[10], [20]]])
    bits, cache, mean = kernel(x, update, ints(3))
    np.testing.assert_array_equal(bits, x.view(np.int32))
    assert cache.ravel().tolist() == [20, 2, 3, 10]
    assert mean.ravel().tolist() == [1, 2, 11, 4]

"""The rows of the table: each program, its data, and the same work for each peer."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from tests.support.examples import example
from tilewright.runtime import usable_threads
from tilewright.targets import host

MATMUL_SIZES = [
    *((24, 64, 192), (25, 65, 193), (128, 128, 128), (128, 384, 1536), (260, 300, 280)),
    *((1021, 1021, 1021), (1024, 1024, 1024), (2048, 347, 2048), (1, 384, 384)),
]
CUBE = (1024, 1024, 1024)
# For the matmuls against OpenBLAS: their geometric mean, and each one.
MEAN_TARGET, WORST_TARGET = 1.15, 0.97
MLIR_TYPES = {"float32": "f32", "float64": "f64", "int8": "i8", "int32": "i32"}


@dataclass(frozen=True)
class Workload:
    name: str
    ir: str
    # On memrefs, the last one is the output, and starts at zero.
    arguments: list[np.ndarray]
    # `numpy`, `iree`, `onnx` or `rate`: operations per second against f32 `numpy.matmul` at 1024^3.
    against: str
    target: float | None
    # Multiplications and additions, for the share of the peak.
    operations: int = 0
    numpy: Callable[[], np.ndarray] | None = None
    # For IREE, where `ir` is on memrefs: the same op, on a zeroed tensor.
    op: str | None = None
    # For ONNX Runtime: (op, inputs, attributes). Inputs number the arguments, then the results.
    onnx: list[tuple[str, list[int], dict]] = field(default_factory=list)
    threads: int = 1

    @property
    def inputs(self):
        return self.arguments[:-1] if self.op else self.arguments

    def on_tensors(self):
        if self.op is None:
            return self.ir
        *inputs, output = map(tensor_type, self.arguments)
        names = [f"%in{number}" for number in range(len(inputs))]
        parameters = ", ".join(map(": ".join, zip(names, inputs, strict=True)))
        scalar = MLIR_TYPES[self.arguments[-1].dtype.name]
        operands = f"ins({', '.join(names)} : {', '.join(inputs)}) outs(%start : {output})"
        return f"""func.func @f({parameters}) -> {output} {{
  %zero = arith.constant {"0.0" if scalar[0] == "f" else "0"} : {scalar}
  %empty = tensor.empty() : {output}
  %start = linalg.fill ins(%zero : {scalar}) outs(%empty : {output}) -> {output}
  %result = {self.op.replace("OPERANDS", operands).replace("RESULT", output)}
  return %result : {output}
}}"""


def tensor_type(array):
    return f"tensor<{'x'.join(map(str, array.shape))}x{MLIR_TYPES[array.dtype.name]}>"


def data(*shapes, dtype="float32", low=-1):
    random = np.random.default_rng(0)
    if dtype == "int8":
        return [random.integers(-128, 128, shape, dtype) for shape in shapes]
    return [random.uniform(low, 1, shape).astype(dtype) for shape in shapes]


def matmul(m, k, n, *, label="matmul", target=WORST_TARGET, dtype="float32", ir=None, threads=1):
    a, b = data((m, k), (k, n), dtype=dtype)
    c = np.zeros((m, n), dtype)
    text = example("kernels/matmul", M=m, K=k, N=n).replace("f32", MLIR_TYPES[dtype])
    return Workload(
        f"{label} {m}x{k}x{n}",
        ir or text,
        [a, b, c],
        "numpy",
        target,
        2 * m * k * n,
        lambda: np.matmul(a, b, out=c),
        "linalg.matmul OPERANDS -> RESULT",
        [("MatMul", [0, 1], {})],
        threads,
    )


def column_major(m, k, n):
    a, b = data((k, m), (n, k))
    c = np.zeros((n, m), "float32")
    maps = ", ".join(f"affine_map<(m, n, k) -> ({index})>" for index in ("k, n", "m, k", "m, n"))
    return Workload(
        f"column-major {m}x{k}x{n}",
        example("classic/matmul_column_major", M=m, K=k, N=n),
        [a, b, c],
        "numpy",
        WORST_TARGET,
        2 * m * k * n,
        lambda: np.matmul(a.T, b.T, out=c.T).T,
        f"linalg.contract indexing_maps = [{maps}] OPERANDS -> RESULT",
        [("MatMul", [1, 0], {})],
    )


def batch_matmul(count, size):
    a, b = data(*[(count, size, size)] * 2)
    c = np.zeros_like(a)
    return Workload(
        f"batch matmul, {count} of {size}^3",
        example("kernels/batch_matmul", B=count, M=size, K=size, N=size),
        [a, b, c],
        "numpy",
        1.0,
        2 * count * size**3,
        lambda: np.matmul(a, b, out=c),
        "linalg.batch_matmul OPERANDS -> RESULT",
        [("MatMul", [0, 1], {})],
    )


def matmul_i8(m, k, n):
    return Workload(
        f"i8 matmul {m}x{k}x{n}",
        example("kernels/matmul_i8", M=m, K=k, N=n),
        [*data((m, k), (k, n), dtype="int8"), np.zeros((m, n), "int32")],
        "rate",
        3.5 if host().has_vnni else None,
        2 * m * k * n,
        op="linalg.matmul OPERANDS -> RESULT",
        onnx=[("MatMulInteger", [0, 1], {})],
    )


def conv2d():
    ones = "dense<1> : tensor<2xi64>"
    return Workload(
        "conv2d",
        example("kernels/conv2d"),
        [*data((1, 58, 58, 64), (3, 3, 64, 64)), np.zeros((1, 56, 56, 64), "float32")],
        "rate",
        1.0,
        2 * 56 * 56 * 64 * 9 * 64,
        op=f"linalg.conv_2d_nhwc_hwcf {{dilations = {ones}, strides = {ones}}} OPERANDS -> RESULT",
        onnx=[
            ("Transpose", [0], {"perm": [0, 3, 1, 2]}),
            ("Transpose", [1], {"perm": [3, 2, 0, 1]}),
            ("Conv", [2, 3], {}),
            ("Transpose", [4], {"perm": [0, 2, 3, 1]}),
        ],
    )


def dense(x, weights, bias, out):
    return np.add(np.matmul(x, weights, out=out), bias, out=out)


def dense_relu(m, k, n):
    x, weights, bias, y = data((m, k), (k, n), (n,), (m, n))
    return Workload(
        f"dense_relu {m}x{k}x{n}",
        example("kernels/dense_relu", M=m, K=k, N=n),
        [x, weights, bias],
        "numpy",
        1.05,
        2 * m * k * n,
        lambda: np.maximum(dense(x, weights, bias, y), 0, out=y),
        onnx=[("Gemm", [0, 1, 2], {}), ("Relu", [3], {})],
    )


def mlp():
    arguments = data((128, 512), (1024, 512), (1024,), (512, 1024), (512,))
    x, first, first_bias, second, second_bias = arguments
    hidden, y = data((128, 1024), (128, 512))

    def forward():
        np.maximum(dense(x, first.T, first_bias, hidden), 0, out=hidden)
        return dense(hidden, second.T, second_bias, y)

    linear = {"transB": 1}
    graph = [("Gemm", [0, 1, 2], linear), ("Relu", [5], {}), ("Gemm", [6, 3, 4], linear)]
    operations = 4 * 128 * 512 * 1024
    return Workload(
        "mlp", example("pytorch/mlp"), arguments, "numpy", 1.2, operations, forward, onnx=graph
    )


def softmax(size):
    x, y = data(*[(size, size)] * 2)

    def forward():
        np.exp(np.subtract(x, x.max(1, keepdims=True), out=y), out=y)
        return np.divide(y, y.sum(1, keepdims=True), out=y)

    ir = example("kernels/softmax", M=size, N=size)
    graph = [("Softmax", [0], {"axis": 1})]
    return Workload(f"softmax {size}^2", ir, [x], "onnx", 1.1, numpy=forward, onnx=graph)


def row_sum(size):
    (x,) = data((size, size))
    return Workload(
        f"row_sum {size}^2",
        example("kernels/row_sum", M=size, N=size),
        [x, np.zeros(size, "float32")],
        "numpy",
        3,
        numpy=lambda: x.sum(1),
        op="linalg.reduce { arith.addf } OPERANDS dimensions = [1]",
        onnx=[("Einsum", [0], {"equation": "ij->i"})],
    )


def transpose(size, target):
    (x,) = data((size, size))
    y = np.zeros_like(x)

    def forward():
        np.copyto(y, x.T)
        return y

    return Workload(
        f"transpose {size}^2",
        example("kernels/transpose", M=size, N=size),
        [x, y],
        "numpy",
        target,
        numpy=forward,
        op="linalg.transpose OPERANDS permutation = [1, 0]",
        onnx=[("Transpose", [0], {})],
    )


def conv_block():
    # The last argument is a variance.
    arguments = data((1, 16, 56, 56), (32, 16, 3, 3), *[(32,)] * 4) + data((32,), low=0.5)
    operations = 2 * 32 * 56 * 56 * 16 * 9
    return Workload("conv_block", example("pytorch/conv_block"), arguments, "iree", 8, operations)


def transformer_block():
    attention, norms = [(64, 64), (64,)] * 4, [(64,)] * 4
    x, *weights = data((2, 128, 64), *attention, *norms, (256, 64), (256,), (64, 256), (64,))
    arguments = [x, *(weight / 8 for weight in weights)]
    return Workload("transformer_block", example("pytorch/transformer_block"), arguments, "iree", 1)


def everything():
    yield from (matmul(*sizes) for sizes in MATMUL_SIZES)
    yield matmul(*CUBE, label="f64", target=0.95, dtype="float64")
    yield column_major(*CUBE)
    yield matmul(*CUBE, label="two threads", target=0.95, threads=usable_threads(2))
    yield matmul(
        1000, 1000, 1000, label="dynamic", target=0.9, ir=example("kernels/matmul_dynamic")
    )
    yield from (batch_matmul(64, 64), matmul_i8(*CUBE), conv2d(), dense_relu(*CUBE), mlp())
    yield from (softmax(1024), row_sum(1024), transpose(1024, 6), transpose(1021, 2))
    yield from (conv_block(), transformer_block())

"""A small program of each kind, with the strategy that maps it."""

from tests.support.examples import example
from tests.support.transforming import generic, matmul

TARGET = "cuda:sm_90"


def steps(*lines):
    return "steps:\n" + "".join(f"  - {line}\n" for line in lines)


def halves(element, maps, shapes, output="f32"):
    """A product of halves on memrefs, with these maps over i, j and k."""
    widened = f"%x = arith.extf %a : {element} to f32\n%y = arith.extf %b : {element} to f32\n"
    names = ("%x", "%y") if output == "f32" else ("%a", "%b")
    body = f"%p = arith.mulf {', '.join(names)} : {output}\n%s = arith.addf %c, %p : {output}\n"
    types = [f"{shape}x{it}" for shape, it in zip(shapes, (element, element, output), strict=True)]
    body = widened * (output == "f32") + f"{body}linalg.yield %s : {output}"
    return generic(types, maps, body, loops="i, j, k", reduced="k")


def row_reduction(shape, op):
    element, rows = shape.rpartition("x")[2], shape.partition("x")[0]
    body = f"%r = arith.{op} %a, %b : {element}\nlinalg.yield %r : {element}"
    return generic([shape, f"{rows}x{element}"], ["i, j", "i"], body, reduced="j")


WARPS_OF_THREADS = steps(
    "tile: {sizes: [32, 32], loop: blocks}",
    "tile: {sizes: [0, 0, 8]}",
    "promote: {operands: [0, 1], memory_space: workgroup, inner_order: {0: [1, 0]}}",
    "tile: {sizes: [16, 32], loop: warps}",
    "tile: {sizes: [4, 4], loop: threads}",
    "vectorize",
)
PADDED = steps(
    "tile: {sizes: [16, 16], loop: blocks, threads: 32}",
    "promote: {operands: [2], memory_space: workgroup}",
    "tile: {sizes: [0, 0, 8]}",
    "promote: {operands: [0, 1], memory_space: workgroup, full_tile: true}",
    "tile: {sizes: [1, 1], loop: threads}",
)
GRID = steps(
    "tile: {sizes: [8, 16], distribute: {grid: [2, 2], mapping: gpu_blocks}}",
    "tile: {sizes: [1, 2], loop: threads}",
)
LIBRARY_MATH = generic(
    ["9x20xf32", "9x20xf32"],
    ["i, j", "i, j"],
    """%big = arith.constant 1.0e9 : f32
    %seven = arith.constant 7.0 : f32
    %x = arith.mulf %big, %big : f32
    %sine = math.sin %a : f32
    %rest = arith.remf %x, %seven : f32
    %own = arith.remf %a, %seven : f32
    %sum = arith.addf %sine, %rest : f32
    %all = arith.addf %sum, %own : f32
    linalg.yield %all : f32""",
)
SCALARS = """
func.func @f(%x: tensor<300xf32>, %scale: f32, %n: i32) -> (tensor<300xf32>, f32, i32) {
  %zero = arith.constant dense<0.0> : tensor<f32>
  %sum = linalg.reduce { arith.addf } ins(%x : tensor<300xf32>) outs(%zero : tensor<f32>)
    dimensions = [0]
  %total = tensor.extract %sum[] : tensor<f32>
  %factor = arith.mulf %total, %scale : f32
  %y = linalg.map ins(%x : tensor<300xf32>) outs(%x : tensor<300xf32>) (%a: f32, %old: f32) {
    %b = arith.mulf %a, %factor : f32
    linalg.yield %b : f32
  }
  %twice = arith.addi %n, %n : i32
  return %y, %factor, %twice : tensor<300xf32>, f32, i32
}"""
LOOKUP = """
func.func @f(%table: memref<10xf32>, %places: memref<64xindex>, %out: memref<64xf32>) {
  linalg.map ins(%places : memref<64xindex>) outs(%out : memref<64xf32>) (%at: index, %old: f32) {
    %found = memref.load %table[%at] : memref<10xf32>
    linalg.yield %found : f32
  }
  return
}"""
SMALL_TILES = {"bm": 32, "bn": 32, "tm": 4, "tn": 4}

# A program, a strategy, and perhaps its parameters.
CASES = {
    "one_thread": (matmul(5, 6, 7), "steps: []"),
    "gpu_gemm_with_edges": (matmul(67, 70, 45), "gpu-gemm", SMALL_TILES),
    "warps_of_threads": (matmul(40, 20, 64), WARPS_OF_THREADS),
    "padded_tiles": (matmul(19, 21, 18), PADDED),
    "grid": (matmul(40, 9, 50), GRID),
    "dense_layer": (example("kernels/dense_relu", M=32, K=160, N=64), "auto"),
    "bytes": (example("kernels/matmul_i8", M=30, K=70, N=50), "auto"),
    "f16_with_edges": (example("kernels/matmul_f16", M=37, K=205, N=45), "auto"),
    "bf16_transposed": (
        halves("bf16", ["k, i", "j, k", "i, j"], ["136x40", "24x136", "40x24"]),
        "auto",
    ),
    "f16_sums": (
        halves("f16", ["i, k", "k, j", "j, i"], ["32x24", "24x16", "16x32"], "f16"),
        "auto",
    ),
    "softmax": (example("kernels/softmax", M=5, N=700), "auto"),
    "layer_norm": (example("kernels/layer_norm", M=6, N=256), "auto"),
    "long_sum_of_i64": (row_reduction("2x20011xi64", "addi"), "auto"),
    "maximum_of_i8": (row_reduction("9x77xi8", "maxsi"), "auto"),
    "transpose": (example("kernels/transpose", M=70, N=33), "auto"),
    "library_math": (LIBRARY_MATH, "auto"),
    "scalars": (SCALARS, "auto"),
    "lookup": (LOOKUP, "auto"),
    "convolution_and_pooling": (example("pytorch/conv_block"), "auto"),
    "weights": (example("pytorch/mlp_embedded_weights"), "auto"),
}

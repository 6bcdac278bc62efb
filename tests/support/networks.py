"""Small networks on tensors, with their weights, and what NumPy makes of them."""

import itertools

import numpy as np

ROWS = 8
IDENTITY, COLUMNS = "affine_map<(i, j) -> (i, j)>", "affine_map<(i, j) -> (j)>"


def layers(widths, seed=0, rows=ROWS):
    """Linear layers as importers write them: transposed weights, a bias, and a ReLU."""
    random, lines, weights = np.random.default_rng(seed), ["%zero = arith.constant 0.0 : f32"], {}
    for n, (k, m) in enumerate(itertools.pairwise(widths)):
        weights[f"layer{n}.weight"] = random.normal(0, k**-0.5, (m, k)).astype("f4")
        weights[f"layer{n}.bias"] = random.normal(0, 0.1, m).astype("f4")
        x, y = f"tensor<{rows}x{k}xf32>", f"tensor<{rows}x{m}xf32>"
        w, t, b = f"tensor<{m}x{k}xf32>", f"tensor<{k}x{m}xf32>", f"tensor<{m}xf32>"
        lines += [
            f"%w{n} = arith.constant dense_resource<layer{n}.weight> : {w}",
            f"%b{n} = arith.constant dense_resource<layer{n}.bias> : {b}",
            f"%u{n} = tensor.empty() : {t}",
            f"%t{n} = linalg.transpose ins(%w{n} : {w}) outs(%u{n} : {t}) permutation = [1, 0]",
            f"%e{n} = tensor.empty() : {y}",
            f"%f{n} = linalg.fill ins(%zero : f32) outs(%e{n} : {y}) -> {y}",
            f"%p{n} = linalg.matmul ins(%x{n}, %t{n} : {x}, {t}) outs(%f{n} : {y}) -> {y}",
            f"%x{n + 1} = linalg.generic {{indexing_maps = [{IDENTITY}, {COLUMNS}, {IDENTITY}], "
            f'iterator_types = ["parallel", "parallel"]}} ins(%p{n}, %b{n} : {y}, {b}) '
            f"outs(%p{n} : {y}) {{ ^bb0(%p: f32, %b: f32, %o: f32): "
            "%s = arith.addf %p, %b : f32  %r = arith.maximumf %s, %zero : f32 "
            f"linalg.yield %r : f32 }} -> {y}",
        ]
    first, last = (f"tensor<{rows}x{width}xf32>" for width in (widths[0], widths[-1]))
    lines.append(f"return %x{len(widths) - 1} : {last}")
    body = "\n".join(lines)
    return f"func.func @net(%x0: {first}) -> {last} {{\n{body}\n}}", weights


def run_layers(x, weights):
    for n in range(len(weights) // 2):
        x = np.maximum(x @ weights[f"layer{n}.weight"].T + weights[f"layer{n}.bias"], 0)
    return x


def line_of(text, words, nth=0):
    return [n for n, line in enumerate(text.split("\n"), 1) if words in line][nth]

"""Random networks on images with their channels first, as importers write them."""

import numpy as np

PARALLEL = '["parallel", "parallel", "parallel", "parallel"]'
EACH, CHANNEL = "affine_map<(n, c, h, w) -> (n, c, h, w)>", "affine_map<(n, c, h, w) -> (c)>"


def tensor(shape):
    return f"tensor<{'x'.join(map(str, shape))}xf32>"


class Network:
    """Each method takes values and returns one. `shapes` has their shapes."""

    def __init__(self, shape, seed=0):
        self.random = np.random.default_rng(seed)
        self.lines, self.shapes, self.weights = [], {"%x": tuple(map(int, shape))}, {}

    def text(self, *results):
        types = ", ".join(map(self.type_of, results))
        start = f"func.func @net(%x: {self.type_of('%x')}) -> ({types}) {{"
        constants = "%zero = arith.constant 0.0 : f32\n%low = arith.constant -9.0 : f32"
        return "\n".join(
            [start, constants, *self.lines, f"return {', '.join(results)} : {types} }}"]
        )

    def type_of(self, value):
        return tensor(self.shapes[value])

    def conv(self, x, filters, window=3, stride=1, dilation=1):
        channels = self.shapes[x][1]
        w = self._weight((filters, channels, window, window), (channels * window**2) ** -0.5)
        return self._windowed("conv_2d_nchw_fchw", x, w, filters, stride, dilation)

    def depthwise(self, x, stride=1):
        w = self._weight((self.shapes[x][1], 3, 3), 0.3)
        return self._windowed("depthwise_conv_2d_nchw_chw", x, w, self.shapes[x][1], stride, 1)

    def pool(self, x, stride=2):
        window = self._empty((3, 3))
        return self._windowed("pooling_nchw_max", x, window, self.shapes[x][1], stride, 1, "%low")

    def transposed_conv(self, x, filters, window, stride, offset, size):
        """Its result has that height and width. The first pixel lies `offset` from the corner."""
        n, c, h, w = self.shapes[x]
        spread, shape = (n, c, size + window - 1, size + window - 1), (n, filters, size, size)
        place = f"[0, 0, {offset}, {offset}] {[n, c, h, w]} [1, 1, {stride}, {stride}]"
        types = f"{self.type_of(x)} into {tensor(spread)}"
        x = self._add(spread, f"tensor.insert_slice {x} into {self._fill(spread)}{place} : {types}")
        g = self._weight((filters, c, window, window), 0.2)
        operands = f"ins({x}, {g} : {tensor(spread)}, {self.type_of(g)}) outs({self._bias(shape)}"
        ending = f"{tensor(shape)}) -> {tensor(shape)}"
        return self._add(shape, f"linalg.conv_2d_nchw_fchw {operands} : {ending}")

    def resize(self, x, factor, excess=0):
        """To the nearest pixel. With an `excess`, the last columns lie outside the image."""
        n, c, h, w = self.shapes[x]
        shape = (n, c, int(h * factor), int(w * factor) + excess)
        lines = [f"%factor = arith.constant {float(factor)} : f32"]
        lines += [f"%i{d} = linalg.index {d} : index" for d in range(4)]
        for d in (2, 3):
            lines += [
                f"%n{d} = arith.index_cast %i{d} : index to i64",
                f"%f{d} = arith.sitofp %n{d} : i64 to f32",
                f"%q{d} = arith.divf %f{d}, %factor : f32",
                f"%m{d} = arith.fptosi %q{d} : f32 to i64",
                f"%j{d} = arith.index_cast %m{d} : i64 to index",
            ]
        lines.append(f"%r = tensor.extract {x}[%i0, %i1, %j2, %j3] : {self.type_of(x)}")
        return self._each([], [], "\n".join(lines), shape)

    def relu(self, x):
        return self._each([x], [EACH], "%r = arith.maximumf %a0, %zero : f32")

    def add(self, x, y):
        return self._each([x, y], [EACH, EACH], "%r = arith.addf %a0, %a1 : f32")

    def scale(self, x):
        factors = self._weight(self.shapes[x][1:2], 1)
        return self._each([x, factors], [EACH, CHANNEL], "%r = arith.mulf %a0, %a1 : f32")

    def add_index(self, x, dimension):
        body = f"""%i = linalg.index {dimension} : index
          %n = arith.index_cast %i : index to i32
          %f = arith.sitofp %n : i32 to f32
          %r = arith.addf %a0, %f : f32"""
        return self._each([x], [EACH], body)

    def concat(self, x, y):
        n, c, h, w = self.shapes[x]
        shape, types = (n, c + self.shapes[y][1], h, w), f"{self.type_of(x)}, {self.type_of(y)}"
        return self._add(shape, f"tensor.concat dim(1) {x}, {y} : ({types}) -> {tensor(shape)}")

    def every_other_channel(self, x):
        n, c, h, w = self.shapes[x]
        shape = (n, c // 2, h, w - 1)
        place = f"[0, 1, 0, 1] {list(shape)} [1, 2, 1, 1]"
        types = f"{self.type_of(x)} to {tensor(shape)}"
        return self._add(shape, f"tensor.extract_slice {x}{place} : {types}")

    def total(self, x, dimensions):
        shape = [size for d, size in enumerate(self.shapes[x]) if d not in dimensions]
        operands = f"ins({x} : {self.type_of(x)}) outs({self._fill(shape)} : {tensor(shape)})"
        return self._add(
            shape, f"linalg.reduce {{arith.addf}} {operands} dimensions = {dimensions}"
        )

    def flatten(self, x):
        n, c, h, w = self.shapes[x]
        types = f"{self.type_of(x)} into {tensor((n, c * h * w))}"
        return self._add((n, c * h * w), f"tensor.collapse_shape {x} [[0], [1, 2, 3]] : {types}")

    def _windowed(self, name, x, w, channels, stride, dilation, filler="%zero"):
        n, _, height, width = self.shapes[x]
        margin = int(self.shapes[w][-1] // 2 * dilation)
        x = self._pad(x, margin, filler) if margin else x
        shape = (n, channels, (height - 1) // stride + 1, (width - 1) // stride + 1)
        start = self._fill(shape, filler) if "pool" in name else self._bias(shape)
        steps = f"strides = dense<{stride}> : vector<2xi64>, dilations = dense<{dilation}>"
        operands = f"ins({x}, {w} : {self.type_of(x)}, {self.type_of(w)}) outs({start}"
        ending = f"{tensor(shape)}) -> {tensor(shape)}"
        return self._add(shape, f"linalg.{name} {{{steps} : vector<2xi64>}} {operands} : {ending}")

    def _pad(self, x, margin, filler):
        n, c, h, w = self.shapes[x]
        shape, amounts = (n, c, h + 2 * margin, w + 2 * margin), [0, 0, margin, margin]
        body = f"^bb0(%n: index, %c: index, %h: index, %w: index): tensor.yield {filler} : f32"
        types = f"{self.type_of(x)} to {tensor(shape)}"
        return self._add(shape, f"tensor.pad {x} low{amounts} high{amounts} {{ {body} }} : {types}")

    def _bias(self, shape):
        bias = self._weight(shape[1:2], 0.1)
        operands = (
            f"ins({bias} : {self.type_of(bias)}) outs({self._empty(shape)} : {tensor(shape)})"
        )
        return self._add(shape, f"linalg.broadcast {operands} dimensions = [0, 2, 3]")

    def _each(self, inputs, maps, body, shape=None):
        shape = shape or self.shapes[inputs[0]]
        traits = f"indexing_maps = [{', '.join([*maps, EACH])}], iterator_types = {PARALLEL}"
        operands = f"ins({', '.join(inputs)} : {', '.join(map(self.type_of, inputs))})"
        operands = operands if inputs else ""
        operands += f" outs({self._empty(shape)} : {tensor(shape)})"
        arguments = ", ".join(f"%a{n}: f32" for n in range(len(inputs) + 1))
        region = f"^bb0({arguments}): {body}\nlinalg.yield %r : f32"
        op = f"linalg.generic {{{traits}}} {operands} {{ {region} }} -> {tensor(shape)}"
        return self._add(shape, op)

    def _fill(self, shape, filler="%zero"):
        operands = f"ins({filler} : f32) outs({self._empty(shape)} : {tensor(shape)})"
        return self._add(shape, f"linalg.fill {operands} -> {tensor(shape)}")

    def _empty(self, shape):
        return self._add(shape, f"tensor.empty() : {tensor(shape)}")

    def _weight(self, shape, spread):
        name = f"weight{len(self.weights)}"
        self.weights[name] = self.random.normal(0, spread, shape).astype("f4")
        return self._add(shape, f"arith.constant dense_resource<{name}> : {tensor(shape)}")

    def _add(self, shape, op):
        name = f"%v{len(self.shapes)}"
        self.shapes[name] = tuple(map(int, shape))
        self.lines.append(f"{name} = {op}")
        return name

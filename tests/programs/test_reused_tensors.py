"""Seeded programs that reuse tensors freely, before and after the rewrites that share memory.

The NumPy reference runs both sides, so a case needs no compilation. Integers keep it exact.
"""

import random

import numpy as np
import pytest

from tests.support.evaluating import evaluate, numbers
from tests.support.transforming import transformed

T, HALF, FLAT, CUBE = (f"tensor<{shape}xi32>" for shape in ("4x4", "2x4", "16", "2x2x4"))
ROW = "tensor<4xi32>"
# @ is the new tensor and the stem of further names. X, Y and O are earlier ones, D is one or empty.
STATEMENTS = [
    *(
        f"@ = linalg.{name} ins(X, Y : {T}, {T}) outs(D : {T}) -> {T}"
        for name in ("add", "sub", "mul")
    ),
    f"@ = linalg.matmul ins(X, Y : {T}, {T}) outs(O : {T}) -> {T}",
    f"@ = linalg.transpose ins(X : {T}) outs(D : {T}) permutation = [1, 0]",
    f"@ = linalg.fill ins(%seven : i32) outs(D : {T}) -> {T}",
    f"@ = linalg.copy ins(X : {T}) outs(D : {T}) -> {T}",
    f"@ = linalg.add ins(O, X : {T}, {T}) outs(O : {T}) -> {T}",
    f"@ = tensor.insert %seven into O[%c1, %c0] : {T}",
    f"""@h = tensor.extract_slice X[1, 0] [2, 4] [1, 1] : {T} to {HALF}
    @d = linalg.mul ins(@h, @h : {HALF}, {HALF}) outs(@h : {HALF}) -> {HALF}
    @ = tensor.insert_slice @d into O[2, 0] [2, 4] [1, 1] : {HALF} into {T}""",
    f"""@r = tensor.extract_slice Y[0, 1] [4, 1] [1, 1] : {T} to {ROW}
    @s = linalg.reduce {{ arith.addi }} ins(X : {T}) outs(@r : {ROW}) dimensions = [0]
    @ = linalg.broadcast ins(@s : {ROW}) outs(D : {T}) dimensions = [1]""",
    f"""@f = tensor.collapse_shape X [[0, 1]] : {T} into {FLAT}
    @g = linalg.add ins(@f, @f : {FLAT}, {FLAT}) outs(@f : {FLAT}) -> {FLAT}
    @ = tensor.expand_shape @g [[0, 1]] output_shape [4, 4] : {FLAT} into {T}""",
    f"""@f = tensor.expand_shape X [[0, 1], [2]] output_shape [2, 2, 4] : {T} into {CUBE}
    @e = tensor.empty() : {CUBE}
    @g = linalg.mul ins(@f, @f : {CUBE}, {CUBE}) outs(@e : {CUBE}) -> {CUBE}
    @ = tensor.collapse_shape @g [[0, 1], [2]] : {CUBE} into {T}""",
    f"@ = func.call CALLEE(X, Y) : ({T}, {T}) -> {T}",
]
STRATEGIES = {
    "bufferize": ["bufferize"],
    "on tensors": ["fold", "fuse_elementwise", "bufferize"],
    "on buffers": ["bufferize", "fold", "fuse_elementwise"],
}


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.count = 0

    def pick(self, values):
        return self.random.choice(values[-2:] if self.random.random() < 0.6 else values)

    def block(self, values, length):
        """Returns the text, and adds the tensors that it defines to `values`."""
        lines = []
        for _ in range(length):
            self.count += 1
            name = f"%v{self.count}_"
            nests = length > 2 and self.random.random() < 0.25
            lines.append(self.nest(name, values) if nests else self.statement(name, values))
            values.append(name)
        return "\n".join(lines)

    def statement(self, name, values):
        text = self.random.choice(STATEMENTS).replace("@", name).replace("CALLEE", "@step")
        target = self.random.choice(["%empty", self.pick(values)])
        for letter in "XYO":
            text = text.replace(letter, self.pick(values))
        return text.replace("D", target)

    def region(self, values, results):
        body = self.block(values, self.random.randrange(4))
        yielded = ", ".join(self.pick(values) for _ in range(results))
        return f"{{\n{body}\nscf.yield {yielded} : {', '.join([T] * results)}\n}}"

    def nest(self, name, values):
        if self.random.random() < 0.4:
            then, otherwise = (self.region([*values], 1) for _ in range(2))
            condition = self.random.choice(["%yes", "%no"])
            return f"{name} = scf.if {condition} -> {T} {then} else {otherwise}"
        starts = f"{name}p = {self.pick(values)}, {name}q = {self.pick(values)}"
        body = self.region([*values, f"{name}p", f"{name}q"], 2)
        values.append(f"{name}b")
        loop = f"scf.for {name}i = %c0 to %trips step %c1 iter_args({starts}) -> ({T}, {T})"
        return f"{name}, {name}b = {loop} {body}"

    def program(self):
        values = ["%a", "%b"]
        body = self.block(values, self.random.randrange(3, 9))
        return f"""func.func private @step(%x: {T}, %y: {T}) -> {T} {{
          %r = linalg.sub ins(%x, %y : {T}, {T}) outs(%x : {T}) -> {T}
          return %r : {T}
        }}
        func.func @f(%a: {T}, %b: {T}, %trips: index, %yes: i1, %no: i1) -> ({T}, {T}) {{
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %seven = arith.constant 7 : i32
          %empty = tensor.empty() : {T}
          {body}
          %again = func.call @step({values[-1]}, %a) : ({T}, {T}) -> {T}
          return %again, {self.pick(values)} : {T}, {T}
        }}"""


def results(text, trips):
    a, b = numbers(4, 4, dtype=np.int32), numbers(16, dtype=np.int32).reshape(4, 4)
    return [*evaluate(text, a, b, trips, True, False).results, a, b]


@pytest.mark.parametrize("seed", range(24))
def test_the_results_and_the_arguments_stay_the_same(seed):
    text = Writer(seed).program()
    kinds = list(STRATEGIES.values())[seed % len(STRATEGIES)]
    steps = [{kind: {"match": {"interface": "linalg"}, "optional": True}} for kind in kinds]
    returned = transformed(text, steps).ir
    for trips in (0, 3):
        np.testing.assert_array_equal(results(returned, trips), results(text, trips))

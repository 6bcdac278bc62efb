"""Buffers are told apart through selects, branches, loops and calls, and never wrongly."""

import pytest

from tests.support.checking import check
from tests.support.transforming import refusal

M = "memref<8xf32>"
HELPERS = f"""
memref.global "private" @shared : {M} = dense<1.0>
func.func private @fresh() -> {M} {{
  %one = arith.constant 1.0 : f32
  %m = memref.alloc() : {M}
  linalg.fill ins(%one : f32) outs(%m : {M})
  return %m : {M}
}}
func.func private @two() -> ({M}, {M}) {{
  %x = call @fresh() : () -> {M}
  %y = call @fresh() : () -> {M}
  return %x, %y : {M}, {M}
}}
func.func private @twice() -> ({M}, {M}) {{
  %x = call @fresh() : () -> {M}
  return %x, %x : {M}, {M}
}}
func.func private @same(%m: {M}) -> {M} {{ return %m : {M} }}
func.func private @global() -> {M} {{
  %m = memref.get_global @shared : {M}
  return %m : {M}
}}
func.func private @endless(%m: {M}) -> {M} {{
  %r = call @endless(%m) : ({M}) -> {M}
  return %r : {M}
}}"""
STEPS = [{"vectorize": {"match": "linalg.negf"}}]


def program(making, target):
    """`making` makes %in."""
    return f"""{HELPERS}
func.func @f(%a: {M}, %b: {M}, %out: {M}, %first: i1) {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  {making}
  linalg.negf ins(%in : {M}) outs({target} : {M})
  return
}}"""


def choices(other):
    """Each way to make %in either %a or another buffer."""
    return [
        f"%in = arith.select %first, %a, {other} : {M}",
        f"%in = scf.if %first -> {M} {{ scf.yield %a : {M} }} else {{ scf.yield {other} : {M} }}",
        f"""%in, %x = scf.for %i = %c0 to %c3 step %c1 iter_args(%p = %a, %q = {other})
            -> ({M}, {M}) {{ scf.yield %q, %p : {M}, {M} }}""",
        f"""%in = scf.while (%p = %a, %go = %first) : ({M}, i1) -> {M} {{
            scf.condition(%go) %p : {M}
          }} do {{ ^bb0(%p: {M}): %no = arith.constant false scf.yield {other}, %no : {M}, i1 }}""",
        f"cf.cond_br %first, ^on(%a : {M}), ^on({other} : {M})\n^on(%in: {M}):",
        f"%in = call @same({other}) : ({M}) -> {M}",
    ]


APART = [
    *((making, "%out") for making in choices("%b")),
    (f"%in = call @fresh() : () -> {M}\n%to = call @fresh() : () -> {M}", "%to"),
    (f"%in, %to = call @two() : () -> ({M}, {M})", "%to"),
    (f"%in = call @global() : () -> {M}\n%to = call @fresh() : () -> {M}", "%to"),
]
OVERLAPPING = [
    *((making, "%out") for making in choices("%out")),
    (f"%in, %to = call @twice() : () -> ({M}, {M})", "%to"),
    (f"%in = call @global() : () -> {M}\n%to = memref.get_global @shared : {M}", "%to"),
    (f"%in = call @endless(%a) : ({M}) -> {M}", "%out"),
]


@pytest.mark.parametrize(("making", "target"), APART, ids=range(len(APART)))
def test_buffers_that_cannot_overlap_are_vectorized(making, target):
    assert "vector.transfer_write" in check(program(making, target), STEPS, entry="f").ir


@pytest.mark.parametrize(("making", "target"), OVERLAPPING, ids=range(len(OVERLAPPING)))
def test_buffers_that_may_overlap_are_refused(making, target):
    assert "may overlap" in refusal(program(making, target), STEPS).message

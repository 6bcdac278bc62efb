"""Work that cannot be verified is an error, and inputs are searched for so that little is."""

import numpy as np
import pytest

import tilewright
from tests.support.checking import check
from tests.support.commands import tilewright as command
from tests.support.examples import example
from tilewright import pipeline
from tilewright.backends.llvm.emitter import ELEMENTWISE
from tilewright.errors import InputError, UnverifiedError, VerificationError
from tilewright.protocol import CompileRequest
from tilewright.verify.reference import interpreter


def function(body, element="f32"):
    type_ = f"tensor<300x{element}>"
    return f"""!t = {type_}
    func.func @f(%a: !t, %b: !t) -> !t {{
      {body}
      return %y : !t
    }}"""


ALWAYS_NAN = function("%z = arith.subf %a, %a : !t\n%y = arith.divf %z, %z : !t")
UNSET = function("%e = tensor.empty() : !t\n%y = arith.addf %a, %e : !t")


@pytest.mark.parametrize(
    ("body", "element", "words"),
    [
        ("%y = math.acosh %a : !t", "f32", "above 1"),
        ("%n = arith.negf %a : !t\n%y = math.log %n : !t", "f32", "negative"),
        ("%d = arith.subf %a, %b : !t\n%y = math.sqrt %d : !t", "f32", " and "),
        (
            "%k = arith.constant dense<900.0> : !t\n%s = arith.mulf %a, %k : !t\n"
            "%y = math.exp %s : !t",
            "f32",
            "small",
        ),
        ("%y = arith.shli %a, %b : !t", "i32", "small"),
    ],
)
def test_inputs_are_searched_for_until_results_are_finite_and_defined(body, element, words):
    reason = check(function(body, element)).verification.reason
    assert words in reason and "inputs were used" in reason


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (ALWAYS_NAN, "result 0 is NaN or infinite throughout"),
        (UNSET, r"result 0 may be anything: .* never written \(tensor.empty at ir:3:"),
        (
            function("%n = arith.constant dense<40> : !t\n%y = arith.shli %a, %n : !t", "i32"),
            "a shift by the whole width",
        ),
        (
            function("""%e = tensor.empty() : !t
            %p = tensor.extract_slice %a[0] [298] [1] : !t to tensor<298xf32>
            %y = tensor.insert_slice %p into %e[0] [298] [1] : tensor<298xf32> into !t"""),
            r"result 0 at \[298\] and 1 more places may be anything",
        ),
    ],
)
def test_what_cannot_be_compared_is_an_error_unless_verification_is_off(text, words):
    with pytest.raises(UnverifiedError, match=f"{words}(.|\n)*--no-verify"):
        tilewright.compile(text)
    assert tilewright.compile(text, verify=False).verification.status == "off"


def test_an_undefined_value_that_is_not_selected_does_no_harm():
    body = """%e = tensor.empty() : !t
    %all = arith.cmpf oeq, %a, %a : !t
    %y = arith.select %all, %b, %e : tensor<300xi1>, !t"""
    assert check(function(body)).verification.reason is None


def test_a_mask_of_infinities_is_compared_as_it_is():
    body = """%low = arith.constant dense<0xFF800000> : !t
    %keeps = arith.cmpf olt, %a, %b : !t
    %y = arith.select %keeps, %a, %low : tensor<300xi1>, !t"""
    assert check(function(body)).verification.max_abs_error == 0


@pytest.mark.parametrize("name", ["compile", "compare", "tune", "export"])
def test_no_command_succeeds_without_verification(name, tmp_path):
    program = tmp_path / "nan.mlir"
    program.write_text(ALWAYS_NAN)
    options = {
        "compile": ["--seconds", "0.01"],
        "compare": ["-s", "auto", "-s", "steps: []", "--seconds", "0.01"],
        "tune": ["--budget", "1"],
        "export": ["-o", tmp_path / "kernel"],
    }[name]
    done = command(name, program, *options)
    assert done.exit_code == 2 and "cannot be verified" in done.output
    assert not (tmp_path / "kernel.o").exists()


def test_a_kernel_taken_on_trust_is_still_timed():
    result = pipeline.compile(CompileRequest(ir=UNSET, verify=False, benchmark={"seconds": 0.01}))
    assert result.verification.status == "off" and result.benchmark.median_s > 0


def test_a_sample_follows_a_chain_of_large_ops(monkeypatch):
    monkeypatch.setattr(interpreter, "MOST_STEPS", 200)
    monkeypatch.setattr("tilewright.verify.original.SAMPLED_OPERATIONS", 1e6)
    text = """!x = tensor<20000x128xf32>
    !w = tensor<128x128xf32>
    func.func @f(%x: !x, %w: !w, %v: !w) -> !x {
      %zero = arith.constant dense<0.0> : !x
      %h = linalg.matmul ins(%x, %w : !x, !w) outs(%zero : !x) -> !x
      %r = arith.maxnumf %h, %zero : !x
      %y = linalg.matmul ins(%r, %v : !x, !w) outs(%zero : !x) -> !x
      return %y : !x
    }"""
    assert "result 0 was compared on a sample" in check(text, "auto").verification.reason


def test_loops_too_long_for_any_reference_are_refused_at_once():
    params = {"M": 24, "N": 64, "K": 8, "ITERS": 10**9}
    with pytest.raises(UnverifiedError, match="operations"):
        check(example("classic/matmul"), params=params)


def test_sizes_that_were_chosen_are_named_when_the_program_needs_others():
    text = """func.func @f(%x: tensor<?xf32>) -> f32 {
      %far = arith.constant 1000 : index
      %y = tensor.extract %x[%far] : tensor<?xf32>
      return %y : f32
    }"""
    with pytest.raises(InputError, match=r"out of bounds(.|\n)*chosen as \[67\](.|\n)*--input"):
        check(text)
    assert tilewright.compile(text, inputs={0: {"shape": [1001]}})(np.ones(1001, "f4")) == 1


def test_python_verifies_by_default(monkeypatch):
    text = function("%y = arith.subf %a, %b : !t")
    assert tilewright.compile(text).verification.status == "passed"
    monkeypatch.setitem(ELEMENTWISE, "arith.subf", lambda _, __, a, b: a)
    with pytest.raises(VerificationError):
        tilewright.compile(text)

"""Errors name their cause in the page's own terms, and do not hide each other."""

import ast
import re
from pathlib import Path

from playwright.sync_api import expect

import tilewright

FAILING_MAIN = """func.func @main() {
  vector.print str "so far"
  %no = arith.constant false
  cf.assert %no, "too far"
  return
}"""
OPTION = re.compile(r"`(-p|--[a-z-]+)\b")
# The commands, `run` among them, and the hint for curl.
NOT_FOR_THE_PAGE = {"cli", "running.py", "bodies.py"}
IN_PARENTHESES = re.compile(r" \(`--?[a-z][^`\n]*`\)")


def test_with_both_texts_wrong_both_are_marked(playground):
    page = playground.page
    playground.write("Strategy", "steps: [tyle]")
    playground.write("Program", "func.func @f(%a: f33) { return }")
    expect(page.locator("#strategy .cm-lintRange-error")).to_have_text("tyle")
    expect(page.locator("#ir .cm-lintRange-error")).to_have_text("f33")
    expect(page.locator(".problem")).to_contain_text(["unknown type f33", "unknown step tyle"])
    playground.write("Program", "func.func @f(%a: f32) { return }")
    expect(page.locator(".problem")).to_have_count(1)


def test_a_field_is_named_with_its_value_and_no_hint_speaks_of_options(playground):
    problem = playground.page.locator(".problem")
    playground.fill(M="abc")
    expect(problem).to_contain_text("parameter M is abc")
    playground.fill(M="")
    expect(problem).to_contain_text(re.compile(r"give it a value in params(?! \()"))


def test_the_servers_hints_put_options_in_the_parentheses_that_the_page_leaves_out():
    package = Path(tilewright.__file__).parent
    paths = [it for it in package.rglob("*.py") if NOT_FOR_THE_PAGE.isdisjoint(it.parts[-3:])]
    sources = [text for text in map(Path.read_text, paths) if OPTION.search(text)]
    assert sources
    for tree in map(ast.parse, sources):
        for text in strings_in(tree):
            assert not OPTION.search(IN_PARENTHESES.sub("", text))


def strings_in(node):
    """All but docstrings."""
    if isinstance(node, ast.Constant | ast.JoinedStr):
        yield ast.unparse(node)
    elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
        for child in ast.iter_child_nodes(node):
            yield from strings_in(child)


def test_a_main_that_fails_shows_what_it_printed(playground):
    playground.write("Strategy", "")
    playground.write("Program", FAILING_MAIN)
    playground.page.keyboard.press("Control+Enter")
    expect(playground.page.locator(".problem")).to_contain_text(re.compile("too far[^$]*so far"))


def test_a_kernel_can_be_taken_on_trust(playground):
    playground.field("verify").uncheck()
    playground.result_of("Run")
    expect(playground.page.locator(".verdict")).to_contain_text("Not verified")

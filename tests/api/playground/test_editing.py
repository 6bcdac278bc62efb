"""Typing a strategy: new lines, completion, and the fields that follow."""

from playwright.sync_api import expect

from tilewright import targets
from tilewright.strategy.parameters import built_ins

STEPS = "steps:\n  - "
NAMED = """func.func @f(%a: tensor<8xf32>) -> tensor<8xf32> {
  %grown = linalg.exp ins(%a : tensor<8xf32>) outs(%a : tensor<8xf32>) -> tensor<8xf32>
  return %grown : tensor<8xf32>
}"""
# The text before Enter, and the column of the new line.
NEW_LINES = {
    "steps:": 2,
    "params: {a: 1}": 0,
    STEPS + "vectorize": 2,
    STEPS + "tile: {sizes: [4, 8]}": 2,
    STEPS + "tile: {sizes: [4, 8]}  # why: {": 2,
    STEPS + "tile:": 6,
    STEPS + "tile:\n      sizes: [4]": 6,
    STEPS + "tile:\n      match:": 8,
    STEPS + "tile: {sizes: [4],": 6,
    STEPS + "tile: {sizes: [4],\n      mark: a}": 2,
    "steps:\n- tile: {sizes: [4]}": 0,
    "kernels:\n  a:\n    steps:\n      - unroll: {factor: 2}": 6,
    "ops: |": 2,
    "ops: |\n  def f(A: f32(M)) {\n    a: b": 4,
}
# What is typed, and what Tab adds to it.
COMPLETED = {
    "ste": "ps: ",
    STEPS + "vect": "orize",
    STEPS + "tile: {sizes: [4, 8], interc": "hange: ",
    STEPS + "tile:\n      siz": "es: ",
    STEPS + "tile:\n      sizes: [4]\n      match:\n        may": "_be_absent: ",
    STEPS + "tile: {match: {interface: contr": "action",
    STEPS + "tile: {match: linalg.e": "xp",
    STEPS + "tile: {match: {op: [linalg.exp, linalg.f": "ill",
    STEPS + "tile: {match: {name: gr": "own",
    STEPS + "use: {strategy: register-t": "ile",
    "kernels:\n  a:\n    steps:\n    - greedy: {steps: [{unroll: {fac": "tor: ",
    "steps: []\nlowering:\n  contraction: outer": "product",
}


def test_enter_starts_the_line_where_yaml_goes_on(playground):
    for text, column in NEW_LINES.items():
        playground.write("Strategy", text)
        playground.page.keyboard.press("Enter")
        assert playground.draft()["strategy"] == f"{text}\n{' ' * column}"


def test_tab_completes_keys_values_and_the_programs_ops(playground):
    page = playground.page
    playground.write("Program", NAMED)
    expect(page.locator("#library option[value]", has_text="gemm").first).to_be_attached()
    for text, rest in COMPLETED.items():
        playground.write("Strategy", text)
        expect(page.locator(".cm-tooltip-autocomplete [aria-selected]")).to_contain_text(
            text[-2:] + rest.removesuffix(": ")
        )
        page.keyboard.press("Tab")
        assert playground.draft()["strategy"] == text + rest


def test_enter_after_a_whole_word_is_a_new_line(playground):
    playground.wait_for_library()
    playground.write("Strategy", STEPS + "vectorize")
    expect(playground.page.get_by_role("option", name="vectorize")).to_be_visible()
    playground.page.keyboard.press("Enter")
    assert playground.draft()["strategy"] == STEPS + "vectorize\n  "


def test_each_parameter_of_an_expression_has_a_field_unless_it_is_built_in(playground):
    provided = " + ".join(f"${name}" for name in built_ins(targets.host(), 1))
    playground.write("Strategy", f"{STEPS}tile: {{sizes: [2 * $rows, {provided}]}}")
    expect(playground.page.locator("#params label")).to_have_text(["M", "K", "N", "rows"])


def test_a_strategy_is_replaced_while_one_of_its_steps_is_pointed_at(playground):
    playground.open_tab("Steps")
    expect(playground.page.locator("#strategy .line-current")).to_be_visible()
    playground.write("Strategy", "steps: [tyle]")
    expect(playground.page.locator("#strategy .cm-lintRange-error")).to_have_text("tyle")
    playground.write("Strategy", "steps: []")
    playground.settle()

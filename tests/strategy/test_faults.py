"""Each fault names its line and column, its cause and a way out."""

import json

import jsonschema_rs
import pytest

from tilewright.errors import InputError
from tilewright.protocol import CompareRequest, build_request
from tilewright.strategy import json_schema, load

# The strategy, with ^ before the place of the fault; then the cause and the way out.
FAULTS = [
    ("^stepz: []", "unknown key `stepz`", "did you mean `steps`?"),
    ("steps: []\n^steps: []", "the key `steps` is repeated", "already given on line 1"),
    ("steps:\n- tile: {sizes: [1], ^sizes: [2]}", "`sizes` is repeated", "keep one"),
    ("version: ^2\nsteps: []", "`version` cannot be `2`", "choose from `1`"),
    ("^description: nothing else", "the strategy has no `steps`", "`steps: []`"),
    ("^- tile: {sizes: [1]}", "a mapping with the key `steps`", "for example"),
    ("steps: ^vectorize", "`steps` must be a list", "`[a, b]`"),
    ("steps: [^vectorise]", "step 1: unknown step `vectorise`", "did you mean `vectorize`?"),
    ("steps: [^{1: 2}]", "unknown step `1`", "choose from"),
    ("steps:\n- vectorize:\n    ^match:\n", "`match` has no value", "remove the key"),
    ("steps: [^3]", "`3` is no step", "write `- vectorize`"),
    ("steps: [^tile]", "step 1 (tile): `sizes` is missing", "One size per loop"),
    ("steps:\n- ^tile:\n  sizes: [1]", "`sizes` stands beside `tile`", "indent"),
    ("steps:\n- ^tile: {sizes: [1]}\n  vectorize: {}", "share one item", "start each step"),
    ("steps:\n- tile: ^[4, 8]", "must be a mapping", "`{key: value}`"),
    ("steps:\n- tile: {^size: [1]}", "unknown key `size`", "did you mean `sizes`?"),
    ("steps:\n- tile: {^sizes:4}", "unknown key `sizes:4`", "put a space after the `:`"),
    ("steps:\n- tile: {sizes: ^4}", "`sizes` must be a list", "not `4`"),
    ("steps:\n- tile: {sizes: [4, ^-1]}", "`sizes[1]` must be at least 0", "not `-1`"),
    ("steps:\n- tile: {sizes: [^4.0]}", "must be a whole number", "not `4.0`"),
    ("steps:\n- tile: {sizes: [^true]}", "must be a whole number", "not `true`"),
    ("steps:\n- tile: {sizes: [^4 8]}", "must be a whole number", "put commas between"),
    ("steps:\n- tile: {sizes: [^99999999999]}", "must be at most 2147483647", "not `9"),
    ("steps:\n- tile: {sizes: [1], interchange: ^[0, 2]}", "is not a permutation", "`[1, 0]`"),
    ("steps:\n- tile: {sizes: [1], loop: ^paralel}", "cannot be `paralel`", "mean `parallel`?"),
    (
        "steps:\n- tile: {sizes: [1], distribute: ^{grid: [2], methods: [cyclic, cyclic]}}",
        "there are 2 methods",
        "one method per dimension",
    ),
    ("steps:\n- promote: {operands: ^[1, 1]}", "names an operand twice", "list each one once"),
    ("steps:\n- promote: {alignment: ^24}", "24 is not a power of two", "16 or 64"),
    ("steps:\n- promote: {full_tile: [true, ^3]}", "`full_tile[1]` must be `true`", "not `3`"),
    ("steps:\n- promote: {allocate: ^malloc}", "a Python function", "`tilewright.Strategy`"),
    ("steps:\n- unroll: {factor: ^all}", "a whole number from 1, or `full`", "`factor: 4`"),
    ("steps:\n- vectorize: {when: ^no}", "must be `true` or `false`", "not `no`"),
    ("steps:\n- mark: {mark: ^1}", "`mark` must be text", "put it in quotes"),
    ("steps:\n- mark: {mark: ^a b}", "`a b` cannot be a marker", "use one word"),
    ("steps:\n- mark: {match: {^markr: a}}", "unknown key `markr`", "mean `marker`?"),
    ("steps:\n- mark: {match: ^{or_unmarked: true}}", "needs a `marker`", "`marker: []`"),
    ("steps:\n- mark: {match: {rank: ^-1}}", "must be at least 0", "not `-1`"),
    ("steps:\n- mark: {match: {body: ^elementwize}}", "unknown criterion", "`elementwise`?"),
    ("steps:\n- mark: {match: {body: ^[elementwise, passthrough]}}", "exactly one", "choose"),
    (
        "steps:\n- mark: {match: {body: ^{elementwise: true, reduction_position: 0}}}",
        "exactly one criterion",
        "choose",
    ),
    ("steps:\n- vectorize: {benefit: ^2}", "only inside `greedy`", "remove it"),
    ("steps:\n- greedy: {steps: [^vectorize]}", "needs a `match` inside `greedy`", "add for"),
    ("steps:\n- greedy: {steps: [^tyle]}", "step 1 (greedy), step 1: unknown step", "`tile`?"),
    ("steps:\n- use: {strategy: ^gem}", "the library has no strategy `gem`", "mean `gemm`?"),
    ("steps:\n- use: {strategy: gemm, params: ^{mrr: 1}}", "no parameter `mrr`", "mean `mr`?"),
    ("steps: []\nlowering: {contraction: ^outer}", "cannot be `outer`", "`outerproduct`"),
    ("params: {mr: 1}\nsteps:\n- tile: {sizes: [^$m]}", "`m` has no value", "mean `mr`?"),
    ("params: {a: x}\nsteps:\n- tile: {sizes: [^$a]}", "not `x`", "from the parameter `a`"),
    ("params: {a: ^[1]}\nsteps: []", "a boolean or one word", "for example"),
    ("params: {a: 1}\nsearch: {^b: [1]}\nsteps: []", "`search` varies `b`", "choose from `a`"),
    ("params: {a: 1}\nsearch: {a: ^[]}\nsteps: []", "must have at least 1 item", "not 0"),
    ("steps:\n- tile: {sizes: [$^{M}]}", "invalid YAML", "`${NAME}` is for the IR"),
    ("steps:\n^\t- vectorize", "invalid YAML", "use spaces"),
    ("steps:\n- mark: {match: {marker: *^}}", "invalid YAML", 'in quotes: "*"'),
    ("steps:\n- tile: {sizes: [1]\n^- vectorize", "invalid YAML", "brackets and quotes"),
    ("^```yaml\nsteps: []\n```", "invalid YAML", "the Markdown fence"),
    ("steps: []\n---\n^steps: []", "a second YAML document", "keep only one"),
    ("steps: ^!!python/name:os.getcwd", "tag", "is not supported"),
    ("steps: ^*missing", "no complete anchor `&missing`", "define it first"),
    ("steps: &all [^*all]", "no complete anchor `&all`", "define it first"),
    ("steps: []\ndescription: a^\x00", "the character U+0000", "save it as UTF-8"),
    ("steps:\n- tile: {sizes:^\xa0[1]}", "no-break space", "a plain space"),
    ("steps:\n^\xa0\xa0- vectorize", "no-break space", "a plain space"),
    ('steps:\n- tile: {sizes: [^"4"]}', "a whole number, not the text `4`", "remove the quotes"),
    ("steps:\n- unroll: {factor: ^'4'}", "a whole number, not the text `4`", "remove the quotes"),
    ('steps:\n- vectorize: {when: ^"false"}', "not the text `false`", "remove the quotes"),
    ('version: ^"1"\nsteps: []', "not the text `1`", "remove the quotes"),
    ("steps:\n  ^-tile: {sizes: [4]}", "no space follows this `-`", "with `- `"),
    ("steps:\n^-tile: {sizes: [4]}", "no space follows this `-`", "with `- `"),
    ("steps:\n  ^-vectorize", "no space follows this `-`", "with `- `"),
    ("steps:\n  - generalize\n  ^-tile: {sizes: [4]}", "no space follows", "with `- `"),
    ("steps:\n  ^-tile: {sizes: [4]}\n  - vectorize", "no space follows", "with `- `"),
    ("steps:\n  - generalize\n  ^-vectorize\n  - lower", "no space follows", "with `- `"),
    ("steps:\n  ^\u2013 tile: {sizes: [4]}", "U+2013 (en dash), not `-`", "with `- `"),
    ("steps:\n  ^\u2013 tile:\n      sizes: [4]", "U+2013 (en dash), not `-`", "with `- `"),
    ("steps:\n- generalize\n^\u2022 vectorize", "U+2022 (bullet), not `-`", "with `- `"),
    ("steps:\n- mark: {match: {function: ^@matmul}}", "reserves `@`", "without it"),
    ("description: v2^: fast\nsteps: []", "a value that holds `: `", "in quotes"),
    ("steps: [^TILE]", "unknown step `TILE`", "did you mean `tile`?"),
    ("steps:\n- tile: {^SIZES: [4]}", "unknown key `SIZES`", "did you mean `sizes`?"),
    ("steps: [^ti\u200ble]", "unknown step `ti<U+200B>le`", "(zero width space)"),
    ("steps: [^t\u0456le]", "U+0456 (cyrillic", "did you mean `tile`?"),
    ("steps: [^\uff54\uff49\uff4c\uff45]", "(fullwidth latin", "did you mean `tile`?"),
    ('steps: [^"tile "]', "ends with a space", "did you mean `tile`?"),
    ('// tiles\n{"steps"^: []}', "invalid YAML", "a comment starts with `#`"),
    ('{"steps": [], // tiles\n"version"^: 1}', "invalid YAML", "a comment starts with `#`"),
    ('{\n  // tiles\n  "steps"^: []}', "invalid YAML", "a comment starts with `#`"),
    ("^my files/tiled.yaml", "is no strategy", "pass a `Path`"),
]


@pytest.mark.parametrize(("marked", "cause", "way_out"), FAULTS, ids=[it[0] for it in FAULTS])
def test_a_fault_is_located_and_explained(marked, cause, way_out):
    lines_before = marked[: marked.index("^")].split("\n")
    with pytest.raises(InputError) as raised:
        load(marked.replace("^", ""))
    [fault] = raised.value.diagnostics
    assert cause in fault.message
    assert way_out in fault.message
    assert (fault.source, fault.line) == ("strategy", len(lines_before))
    assert fault.column == len(lines_before[-1]) + 1


@pytest.mark.parametrize("text", ["%YAML 1.3\n---\na: 1", 'a: "\\U00110000"', 'a: "\\U99999999"'])
def test_what_the_parser_cannot_represent_is_bad_input(text):
    with pytest.raises(InputError, match="out of range"):
        load(text)


def test_all_faulty_steps_are_reported_in_order():
    with pytest.raises(InputError) as raised:
        load("steps:\n- tyle\n- vectorize\n- unroll: {factor: 0}")
    assert [fault.line for fault in raised.value.diagnostics] == [2, 4]


def test_a_fault_in_an_object_names_its_step():
    with pytest.raises(InputError, match=r"step 2 \(tile\): `sizes\[0\]` must be at least 0"):
        load({"steps": ["generalize", {"tile": {"sizes": [-4]}}]})


@pytest.mark.parametrize("text", ["", "  \n", "# only a comment\n", "\ufeff"])
def test_an_empty_strategy_is_refused(text):
    with pytest.raises(InputError, match="the strategy is empty"):
        load(text)


def test_json_may_name_its_schema():
    written = {"$schema": "strategy.schema.json", "steps": ["vectorize"]}
    assert load(json.dumps(written)) == load(written) == load("steps: [vectorize]")
    assert jsonschema_rs.is_valid(json_schema(), written)
    assert "$schema" in written


def test_too_many_strategies_are_counted():
    with pytest.raises(InputError, match="at most 32 items, not 33"):
        build_request(CompareRequest, ir="", strategies={str(n): "auto" for n in range(33)})

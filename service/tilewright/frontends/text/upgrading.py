"""What the rewrites of other releases' syntax share. Comments and strings are hidden meanwhile."""

import functools
import re
from collections.abc import Mapping, Sequence

from tilewright.frontends.text.literals import Literals
from tilewright.frontends.text.scanner import WORD_START, Aliases, Scanner
from tilewright.frontends.text.source import Edit, Source

# Stands for an op that can only be built once its operands' types are known.
PLACEHOLDER_OP = "builtin.unrealized_conversion_cast"
VALUE = re.compile(r"%[\w.$#-]+")


class Rewriter:
    """`written` gets the name that stood at each line and column where an op was rewritten."""

    def __init__(self, source: Source, literals: Literals) -> None:
        self.source = source
        self.literals = literals
        self.written: dict[tuple[int, int], str] = {}

    @functools.cached_property
    def aliases(self) -> Aliases:
        return Aliases(self.source)

    def respell(self, spellings: Mapping[str, str]) -> None:
        for old, new in spellings.items():
            matches = re.finditer(WORD_START + old, self.source.text)
            self.source.apply(Edit(*found.span(), found.expand(new)) for found in matches)

    def placeholder(
        self, values: list[str], attributes: str, types: list[str], results: list[str]
    ) -> str:
        signature = f"({', '.join(types)}) -> ({', '.join(results) or 'none'})"
        name = self.literals.quote(PLACEHOLDER_OP)
        return f"{name}({', '.join(values)}) {{{attributes}}} : {signature}"

    def structured_placeholder(self, scanner: Scanner, more: Sequence[str] = ()) -> str:
        """For an op with `ins` and `outs`. `more` are further attributes."""
        start = scanner.offset - len(scanner.form)
        scanner.form += " ins(%a, %b : types) outs(%c : type)"
        attributes = scanner.optional_group("{")
        inputs, input_types = scanner.operands("ins")
        outputs, output_types = scanner.operands("outs")
        if len(outputs) != 1:
            raise self.source.error(start, f"expected one output\nthe form is `{scanner.form}`")
        attributes = ", ".join(filter(None, [attributes or scanner.optional_group("{"), *more]))
        results = scanner.types() if scanner.take("->") else []
        return self.placeholder(inputs + outputs, attributes, input_types + output_types, results)

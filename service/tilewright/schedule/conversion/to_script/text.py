"""A script's text, as it is being written."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from tilewright.ir.naming import claim_name
from tilewright.strategy.values import Node

OP = "!op"
ROOT = "%root"
HEAD = [
    f"{OP} = !transform.any_op",
    "module attributes {transform.with_named_sequence} {",
]
TAIL = ["    transform.yield", "  }", "}"]


class ScriptText:
    def __init__(self) -> None:
        # Each with the step that it is written for.
        self.lines: list[tuple[str, Node | None]] = []
        self.source: Node | None = None
        self.remarks: list[str] = []
        self.root_is = "readonly"
        self._taken = {ROOT}

    def fresh(self, stem: str) -> str:
        stem = re.sub(r"\W", "_", stem, flags=re.ASCII)
        return claim_name(f"%{stem}" if stem[:1].isalpha() else f"%op{stem}", self._taken)

    def add(self, *lines: str) -> None:
        self.lines += [(line, self.source) for line in lines]

    def call(self, op: str, *stems: str, operands: int = 1) -> list[str]:
        """Adds an op that has a functional type, and returns its results."""
        results = list(map(self.fresh, stems))
        given, made = ", ".join([OP] * operands), ", ".join([OP] * len(results))
        made = made if len(results) == 1 else f"({made})"
        self.add(f"{', '.join(results)} = transform.{op} : ({given}) -> {made}")
        return results

    def match(self, kinds: Sequence[str], stem: str, within: str = ROOT) -> str:
        listed = ", ".join(f'"{kind}"' for kind in kinds)
        return self.call(f"structured.match ops{{[{listed}]}} in {within}", stem)[0]

    def patterns(self, handle: str, *patterns: str) -> None:
        self.add(f"transform.apply_patterns to {handle} {{")
        self.add(*(f"  transform.apply_patterns.{pattern}" for pattern in patterns))
        self.add(f"}} : {OP}")

    @contextmanager
    def at_the_top(self) -> Iterator[None]:
        later, self.lines = self.lines, []
        yield
        self.lines += later

    def remark(self, text: str) -> None:
        if text not in self.remarks:
            self.remarks.append(text)

    def source_at(self, line: int) -> Node | None:
        number = line - 1 - len(self._head())
        return self.lines[number][1] if 0 <= number < len(self.lines) else None

    def __str__(self) -> str:
        lines = [*self._head(), *(f"    {line}" for line, _ in self.lines), *TAIL]
        return "".join(f"{line}\n" for line in lines)

    def _head(self) -> list[str]:
        notes = [f"// Note: {remark}" for remark in self.remarks]
        argument = f"{ROOT}: {OP} {{transform.{self.root_is}}}"
        return [*notes, *HEAD, f"  transform.named_sequence @__transform_main({argument}) {{"]

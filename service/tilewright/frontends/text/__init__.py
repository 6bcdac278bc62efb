"""From the user's text to a verified MLIR 22 module whose ops know where they were written."""

from collections.abc import Mapping
from dataclasses import dataclass

from iree.compiler import ir

from tilewright.errors import InputError
from tilewright.frontends.text import encodings, extras
from tilewright.frontends.text.characters import check_characters, check_is_no_path, normalized
from tilewright.frontends.text.defined_ops import available_definitions
from tilewright.frontends.text.literals import Literals, strip_comments
from tilewright.frontends.text.nesting import check_aliases, check_expressions, check_nesting
from tilewright.frontends.text.old_ops import build_placeholders, rename_old_externals
from tilewright.frontends.text.old_syntax import Upgrade
from tilewright.frontends.text.parameters import blame_parameters, substitute_parameters
from tilewright.frontends.text.parsing import Position, parse, verify_as_input
from tilewright.frontends.text.source import Source
from tilewright.frontends.text.support import check_supported
from tilewright.ir.context import clone_module, new_context
from tilewright.ir.edit import walk
from tilewright.ir.tags import MARKER_ATTRIBUTE, error_at, position, retag
from tilewright.targets import Target, host


@dataclass(frozen=True)
class Program:
    module: ir.Module
    remarks: list[str]
    used_params: set[str]
    without_encodings: ir.Module | None = None

    def as_written(self) -> ir.Module:
        """A copy of what the program means, to verify against. Take it before `module` changes."""
        return clone_module(self.without_encodings or self.module)


def read(
    text: str,
    params: Mapping[str, object],
    *,
    ops: str | None = None,
    ops_line: int = 1,
    target: Target | None = None,
) -> Program:
    """`ops` holds the strategy's op definitions, which start on its line `ops_line`."""
    check_is_no_path(text)
    source = Source(normalized(text))
    separators = strip_comments(source)
    uses = substitute_parameters(source, params)
    with new_context(), ir.Location.unknown():
        definitions = available_definitions(ops, ops_line)
        written, script_lines = _rewrite(source, set(definitions))
        try:
            module = parse(source, definitions)
            script_lines += extras.drop_script_ops(module.operation)
            verify_as_input(module.operation)
        except InputError as error:
            raise blame_parameters(extras.blame_separators(error, separators), uses) from None
        _tag(module, written)
        build_placeholders(module, definitions)
        rename_old_externals(module)
        extras.drop_tensor_deallocations(module)
        plain = encodings.without_encodings(module)
        check_supported(plain or module)
        if plain:
            encodings.materialize(module, target or host())
    remarks = [f"the transform script at line {line} is ignored" for line in sorted(script_lines)]
    return Program(module, remarks, {use.name for use in uses}, plain)


def _rewrite(source: Source, defined_ops: set[str]) -> tuple[dict[Position, str], list[int]]:
    """Makes the text MLIR 22. Returns the rewritten ops' names and the lines of scripts."""
    literals = Literals(source)
    check_nesting(source)
    literals.hide_tensors()
    check_characters(source)
    check_expressions(source)
    check_aliases(source)
    extras.drop_locations(source)
    script_lines = extras.drop_script_text(source)
    upgrade = Upgrade(source, literals, defined_ops)
    upgrade.run()
    literals.restore()
    return upgrade.written, script_lines


def _tag(module: ir.Module, written: Mapping[Position, str]) -> None:
    """Moves markers, and the names that ops were written with, into tags."""
    unclaimed: dict[tuple[int | None, int | None], str] = dict(written.items())
    for op in walk(module.operation):
        if MARKER_ATTRIBUTE in op.attributes:
            _take_marker(op)
        # The body of a named op stands at the same place as the op.
        if unclaimed and (name := unclaimed.pop(position(op), op.name)) != op.name:
            retag(op, written_name=name)


def _take_marker(op: ir.Operation) -> None:
    marker = op.attributes[MARKER_ATTRIBUTE]
    if not isinstance(marker, ir.StringAttr):
        message = f'the marker is no string\nwrite `{MARKER_ATTRIBUTE} = "NAME"`'
        raise error_at(op, message)
    retag(op, marker=marker.value_bytes.decode(errors="replace"))
    del op.attributes[MARKER_ATTRIBUTE]

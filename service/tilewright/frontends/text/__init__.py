"""From the user's text to a verified MLIR 22 module whose ops know where they were written."""

from collections.abc import Mapping

from iree.compiler import ir

from tilewright.errors import InputError
from tilewright.frontends import expansion
from tilewright.frontends.importing import dialects
from tilewright.frontends.program import Program, Unexpanded, names_of
from tilewright.frontends.sources import naming_sources
from tilewright.frontends.text import encodings, extras, locations, pieces, resources
from tilewright.frontends.text.characters import (
    check_characters,
    check_is_no_path,
    check_is_text,
    normalized,
)
from tilewright.frontends.text.culprits import check_map_counts
from tilewright.frontends.text.defined_ops import BUILT_IN_OPS, own_definitions
from tilewright.frontends.text.literals import Literals, strip_comments
from tilewright.frontends.text.nesting import check_aliases, check_expressions, check_nesting
from tilewright.frontends.text.old_ops import build_placeholders, rename_old_externals
from tilewright.frontends.text.old_syntax import Upgrade
from tilewright.frontends.text.op_naming import name_ops
from tilewright.frontends.text.parameters import blame_parameters, substitute_parameters
from tilewright.frontends.text.parsing import Position, parse, verify_as_input
from tilewright.frontends.text.releases import Releases
from tilewright.frontends.text.source import Source
from tilewright.frontends.text.support import check_supported
from tilewright.ir.constants import NO_WEIGHTS, Weights
from tilewright.ir.context import clone_module, new_context
from tilewright.ir.declared import as_carried
from tilewright.ir.edit import walk
from tilewright.ir.tags import MARKER_ATTRIBUTE, error_at, position, retag
from tilewright.targets import Target, host


def read(
    text: str,
    params: Mapping[str, object],
    *,
    weights: Weights = NO_WEIGHTS,
    ops: str | None = None,
    ops_line: int = 1,
    target: Target | None = None,
    entry: str | None = None,
    needs_data: bool = True,
) -> Program:
    """`ops` holds the strategy's op definitions, which start on its line `ops_line`."""
    check_is_no_path(text)
    check_is_text(text)
    as_typed = normalized(text)
    source = Source(as_typed)
    used = pieces.choose(source, params, entry)
    piece = [str(source.position(0))] if source.position(0) != (1, 1) or used else []
    strip_comments(source)
    uses = substitute_parameters(source, params)
    # The wheel has the `index` dialect only as one that others need.
    with new_context(for_any_dialect="index." in source.text), ir.Location.unknown():
        definitions = own_definitions(ops, ops_line)
        defined = {*BUILT_IN_OPS, *definitions}
        literals = Literals(source)
        _check_code(source, literals)
        origins = locations.take(source, literals)
        embedded = resources.take(source, literals)
        script = extras.take_script_text(source, literals)
        written = _upgrade(source, literals, defined)
        literals.restore()
        try:
            module = parse(source, defined)
            script += extras.take_script_ops(module.operation)
            verify_as_input(module.operation)
        except InputError as error:
            raise blame_parameters(error, uses) from None
        sources = locations.by_op(module, origins)
        with naming_sources(sources):
            _tag(module, written)
            build_placeholders(module, definitions)
            rename_old_externals(module)
            extras.drop_tensor_deallocations(module)
            are_weights_idle = bool(weights) and resources.names_in(module) <= embedded.keys()
            named = resources.bind(module, embedded, weights, needs_data=needs_data)
    with naming_sources(sources):
        module, named, unexpanded = _in_plain_terms(module, named, sources, needs_data)
        with module.context, ir.Location.unknown():
            name_ops(module, as_typed, sources)
            plain = encodings.without_encodings(module)
            check_supported(plain or module)
            if plain:
                encodings.materialize(module, target or host())
    remarks = []
    if are_weights_idle:
        remarks.append("`weights` changes nothing, since the program holds all of its own data")
    return Program(
        module,
        remarks,
        used_params=used | {use.name for use in uses},
        without_encodings=plain,
        weights=named,
        sources=sources,
        input_names=names_of(module, "arg_attrs"),
        output_names=names_of(module, "res_attrs"),
        texts=(text, ops or "", *piece, *(f"{use.name}={use.text}" for use in uses)),
        unexpanded=unexpanded,
        script=extras.in_place(script),
    )


def _upgrade(source: Source, literals: Literals, defined_ops: set[str]) -> dict[Position, str]:
    """Returns the names that rewritten ops were written with."""
    upgrades = Upgrade(source, literals, defined_ops), Releases(source, literals)
    for upgrade in upgrades:
        upgrade.run()
    return upgrades[1].written | upgrades[0].written


def _in_plain_terms(
    module: ir.Module, weights: Weights, sources: Mapping[int, str], needs_data: bool
) -> tuple[ir.Module, Weights, Unexpanded | None]:
    is_foreign = dialects.is_needed(module)
    if not is_foreign and not expansion.is_needed(module):
        return module, weights, None
    with module.context, ir.Location.unknown():
        unexpanded = Unexpanded(clone_module(module), weights)
    module = dialects.lowered(module, sources) if is_foreign else module
    module = expansion.expanded(module) if expansion.is_needed(module) else module
    with module.context, ir.Location.unknown():
        carried = {name: as_carried(array) for name, array in weights.items()}
        return module, resources.bind(module, {}, carried, needs_data=needs_data), unexpanded


def _check_code(source: Source, literals: Literals) -> None:
    """Also hides the tensor literals."""
    check_nesting(source)
    literals.hide_tensors()
    check_characters(source)
    check_expressions(source)
    check_aliases(source)
    check_map_counts(source)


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

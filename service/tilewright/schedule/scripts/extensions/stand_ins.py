"""Reads an extension's op as an `include`, and writes the sequence that it includes."""

import re

from iree.compiler import ir

from tilewright.frontends.text.literals import Literals
from tilewright.frontends.text.scanner import WORD_START, Scanner, split_at_commas
from tilewright.frontends.text.source import Edit, Source
from tilewright.ir.edit import attributes_of, erase, operations, symbol_name, walk
from tilewright.schedule.scripts.extensions.later.splitting import make_ops_of_their_own
from tilewright.schedule.scripts.extensions.table import EXTENSIONS, OPS, PARAMS
from tilewright.schedule.scripts.spellings import ANY, OP_HANDLE, VALUE
from tilewright.schedule.scripts.support import REMARK

# The sequences are called `extension$NAME$NUMBER`.
SYMBOL = re.compile(r"@?extension\$([\w.]+)\$\d+")
# An op's name, or the string that the generic form has for it.
HEAD = re.compile(rf'{WORD_START}[a-z_]+\.[\w.]+|"\d+"(?=\s*\()')
OPERANDS = re.compile(rf"{VALUE}(\s*,\s*{VALUE})*")
LIST_NAME = re.compile(r"(\w+\s*=)?")
PARAM_TYPE = re.compile(r"!transform\.(any_param|param<.*>)")
# The remarks by which a sequence calls us. A sequence's name and a step's follow.
CALLING = "tilewright: calling"
TARGET, PARAM, APPLY, DONE = "target", "param", "apply", "done"


def replace_by_includes(source: Source, literals: Literals) -> str:
    """Returns the declarations of what they include."""
    make_ops_of_their_own(source, literals)
    edits, declarations = [], []
    for number, head in enumerate(HEAD.finditer(source.text)):
        name = literals.value_of(head[0]) if head[0].startswith('"') else head[0]
        if extension := EXTENSIONS.get(name):
            scanner = Scanner(source, head.end(), f"{name} %target ... : (type) -> type")
            operands = scanner.optional_group("(") or scanner.match(OPERANDS, "a handle")
            attributes = _attributes(scanner, extension.list_name)
            scanner.expect(":")
            types = scanner.types()
            results = ", ".join(scanner.types() if scanner.take("->") else [])
            symbol = f"@extension${name}${number}"
            call = f"transform.include {symbol} failures(propagate) ({operands})"
            typed = f"{call} {{{attributes}}} : ({', '.join(types)}) -> ({results})"
            edits.append(Edit(head.start(), scanner.offset, typed))
            declarations.append(_head(symbol, types, results))
    source.apply(edits)
    return " ".join(declarations)


def _attributes(scanner: Scanner, list_name: str) -> str:
    found = []
    name = scanner.match(LIST_NAME, "") or f"{list_name} ="
    if scanner.at("["):
        found.append(f"{name} [{scanner.group('[')}]")
    found += split_at_commas(scanner.optional_group("<").strip()[1:-1])
    return ", ".join(found + split_at_commas(scanner.optional_group("{")))


def _head(symbol: str, types: list[str], results: str) -> str:
    consumes = EXTENSIONS[symbol.split("$")[1]].consumes
    arguments = ", ".join(
        f"%given{n}: {type_} {{transform.{'consumed' if consumes and not n else 'readonly'}}}"
        for n, type_ in enumerate(types)
    )
    return f"transform.named_sequence private {symbol}({arguments}) -> ({results})"


def extension_of(op: ir.Operation) -> str | None:
    """The name of the op that this one stands in for."""
    found = op.name == "transform.include" and SYMBOL.fullmatch(str(op.attributes["target"]))
    return found[1] if found and found[1] in EXTENSIONS else None


def name_in_script(op: ir.Operation) -> str:
    return extension_of(op) or op.name


def why_malformed(op: ir.Operation) -> str | None:
    if (name := extension_of(op)) is None:
        return None
    extension = EXTENSIONS[name]
    forms = [[OPS, *[PARAMS] * count] for count in extension.params]
    if [_kind(it) for it in op.operands] not in forms:
        return f"has the wrong operands\nit takes {' and '.join(forms[-1])}"
    if [_kind(it) for it in op.results] != ([extension.gives] if extension.gives else []):
        return f"has the wrong results\nit gives {extension.gives or 'none'}"
    return None


def _kind(value: ir.Value) -> str | None:
    type_ = str(value.type)
    return OPS if OP_HANDLE.fullmatch(type_) else PARAMS if PARAM_TYPE.fullmatch(type_) else None


def define_sequences(script: ir.Module) -> None:
    """Each takes the place and the attributes of the op that includes it."""
    ops = walk(script.operation)
    declared = {f"@{symbol_name(op)}": op for op in ops if op.name == "transform.named_sequence"}
    for include in [op for op in ops if extension_of(op)]:
        symbol = str(include.attributes["target"])
        text = f"module attributes {{transform.with_named_sequence}} {{ {_sequence(include)} }}"
        holder = ir.Module.parse(text)
        sequence = operations(holder.body)[0].clone(ip=ir.InsertionPoint(declared[symbol]))
        for op in walk(sequence.operation):
            op.location = include.location
        sequence.attributes["tilewright.attributes"] = ir.DictAttr.get(attributes_of(include))
        erase(declared[symbol])


def _sequence(include: ir.Operation) -> str:
    symbol, extension = str(include.attributes["target"]), EXTENSIONS[name_in_script(include)]
    types = [str(operand.type) for operand in include.operands]
    result = "".join(str(it.type) for it in include.results)
    return f"""{_head(symbol, types, result)} {{
      %target = transform.cast %given0 : {types[0]} to {ANY}
      {_calling(symbol, types, result or ANY) if extension.function else ""}
      {extension.then}
      transform.yield {result and f"%found : {result}"}
    }}"""


def _calling(symbol: str, types: list[str], result: str) -> str:
    """Hands over each target and parameter as an attribute. What follows `APPLY` is written then.

    With no target there is no module, and so no call.
    """

    def remark(step: str) -> str:
        return f'{REMARK} "{CALLING} {symbol[1:]} {step}" at %module : {ANY}'

    params = "".join(
        f"""transform.foreach %given1 : {type_} {{ ^each(%one: {type_}):
          {remark(PARAM)} transform.annotate %module "given" = %one : {ANY}, {type_} }}"""
        for type_ in types[1:]
    )
    is_param = PARAM_TYPE.fullmatch(result)
    some = f"param.constant 0 -> {result}" if is_param else f"cast %one : {ANY} to {result}"
    return f"""
      %modules = transform.get_parent_op %target {{op_name = "builtin.module", deduplicate}}
        : ({ANY}) -> {ANY}
      %first, %rest = transform.split_handle %modules
        {{fail_on_payload_too_small = false}} : ({ANY}) -> ({ANY}, {ANY})
      %found = transform.foreach %first : {ANY} -> {result} {{ ^each(%module: {ANY}):
        transform.foreach %target : {ANY} {{ ^each(%one: {ANY}):
          {remark(TARGET)} transform.annotate %one "given" : {ANY} }}
        {params}
        %no_op = transform.select "" in %module : ({ANY}) -> {ANY}
        %nothing = transform.foreach %no_op : {ANY} -> {result} {{ ^each(%one: {ANY}):
          %some = transform.{some} transform.yield %some : {result} }}
        {remark(APPLY)}
        {remark(DONE)}
        transform.yield %nothing : {result}
      }}"""

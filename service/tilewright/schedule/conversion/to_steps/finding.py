"""The ops of a script that only make handles. Each returns those of its results."""

from typing import Any

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir.edit import defining_op, operations
from tilewright.ir.tags import names_of
from tilewright.schedule.conversion.to_steps.addressing import is_stable
from tilewright.schedule.conversion.to_steps.handles import (
    Handle,
    Item,
    Loop,
    Operand,
    Ops,
    Peeled,
    Scope,
    Unknown,
)
from tilewright.schedule.conversion.to_steps.reader import Reader, number_of, text_of
from tilewright.schedule.engine.filters import select
from tilewright.strategy import Match

# In the order of MLIR's enumeration.
INTERFACES = ("linalg", "tiling", "loop")
SCOPES = ("func.func", "builtin.module")


def match(reader: Reader, op: ir.Operation) -> list[Handle]:
    keys = _criteria(op)
    if keys.get("op") and set(keys["op"]) <= set(SCOPES):
        name = keys.get("attributes", {}).get("sym_name")
        return [(Scope(name),)]
    return [tuple(it for at in reader.handles[op.operands[0]] for it in _in(reader, op, at, keys))]


def _criteria(op: ir.Operation) -> dict[str, Any]:
    given = op.attributes
    keys: dict[str, Any] = {}
    if "ops" in given:
        keys["op"] = [ir.StringAttr(name).value for name in ir.ArrayAttr(given["ops"])]
    if "interface" in given:
        keys["interface"] = INTERFACES[number_of(op, "interface")]
    if "op_attrs" in given:
        wanted = ir.DictAttr(given["op_attrs"])
        named = (wanted[number] for number in range(len(wanted)))
        keys["attributes"] = {it.name: _spelled(it.attr) for it in named}
    if "filter_result_type" in given:
        keys["result_type"] = str(given["filter_result_type"])
    if "filter_operand_types" in given:
        types = list(map(str, ir.ArrayAttr(given["filter_operand_types"])))
        keys["operand_type"] = types[0] if len(types) == 1 else types
    return keys


def _spelled(value: ir.Attribute) -> object:
    if isinstance(value, ir.UnitAttr):
        return True
    return value.value if isinstance(value, ir.StringAttr) else str(value)


def _in(reader: Reader, op: ir.Operation, place: Item, keys: dict[str, Any]) -> Handle:
    if isinstance(place, Scope) and keys:
        within = {"function": place.function} if place.function else {}
        return (ops_of(reader, keys | within),)
    if isinstance(place, Peeled):
        return (Ops(keys | {"name": [f"*.{place.suffix}"]}, len(reader.entries), originals=[]),)
    if isinstance(place, Loop) and keys.keys() == {"op"}:
        inside = (ops for ops in reader.matched if place in ops.loops)
        # `generalize` and the like have made a generic of whatever was there.
        fitting = [
            ops
            for ops in inside
            if set(ops.kinds) <= set(keys["op"])
            or (keys["op"] == ["linalg.generic"] and not is_stable(ops, reader.entries))
        ]
        if fitting:
            return tuple(fitting)
    return (Unknown(reader.script.source_of(op)),)


def ops_of(reader: Reader, keys: dict[str, Any]) -> Ops:
    """What was matched before keeps its loops."""
    for ops in reader.matched:
        if ops.match == keys and is_stable(ops, reader.entries):
            return ops
    ops = Ops(keys, 0)
    if reader.program and is_stable(ops, reader.entries):
        with reader.program.context:
            ops.originals = select(reader.program, Match.model_validate(keys), any_op=True)
    ops.since = len(reader.entries)
    reader.matched.append(ops)
    return ops


def collect_matching(reader: Reader, op: ir.Operation) -> list[Handle]:
    return [matched_by(reader, op, op.attributes["matcher"])]


def matched_by(reader: Reader, op: ir.Operation, symbol: ir.Attribute) -> Handle:
    """The ops inside the first operand that a matcher takes. It may test only their name."""
    block = reader.sequence(symbol)
    *tests, last = operations(block)
    is_plain = [test.name for test in tests] == ["transform.match.operation_name"]
    if not is_plain or list(last.operands) != list(block.arguments):
        raise Refusal(
            f"its matcher `{symbol}` does more than test an op's name",
            "use `transform.structured.match`, or write the step's `match` yourself",
        )
    keys = {"op": [ir.StringAttr(it).value for it in ir.ArrayAttr(tests[0].attributes["op_names"])]}
    return tuple(it for at in reader.handles[op.operands[0]] for it in _in(reader, op, at, keys))


def split_handle(reader: Reader, op: ir.Operation) -> list[Handle]:
    handle, count = reader.handles[op.operands[0]], len(op.results)
    known = (it.originals for it in handle if isinstance(it, Ops) and it.originals is not None)
    if len(handle) == count and (count == 1 or all(len(ops) == 1 for ops in known)):
        return [(item,) for item in handle]
    whole = handle[0]
    is_plain = isinstance(whole, Ops) and whole.match and "nth" not in whole.match
    if handle[1:] or not is_plain or "overflow_result" in op.attributes:
        return []
    assert isinstance(whole, Ops)
    assert whole.match
    # MLIR lists an inner loop before the outer one.
    is_loop = "scf.for" in whole.kinds or whole.match.get("interface") == "loop"
    if is_loop or whole.loops:
        return []
    parts = [
        Ops(whole.match | {"nth": n}, whole.since, whole.originals and whole.originals[n : n + 1])
        for n in range(count)
    ]
    reader.matched += parts
    return [(part,) for part in parts]


def merge_handles(reader: Reader, op: ir.Operation) -> list[Handle]:
    return [tuple(dict.fromkeys(item for value in op.operands for item in reader.handles[value]))]


def same_handle(reader: Reader, op: ir.Operation) -> list[Handle]:
    return [reader.handles[op.operands[0]]]


def get_parent_op(reader: Reader, op: ir.Operation) -> list[Handle]:
    kind = text_of(op, "op_name")
    if kind in SCOPES or "isolated_from_above" in op.attributes:
        return [(Scope(),)]
    parents: list[Item] = []
    for item in reader.handles[op.operands[0]]:
        loops = item.loops if isinstance(item, Ops) else []
        if isinstance(item, Loop):
            loops = item.maker.ops.loops[: item.maker.ops.loops.index(item)]
        if kind is not None:
            loops = [it for it in loops if ("loop" in it.maker.keys) == (kind == "scf.forall")]
        if (nth := number_of(op, "nth_parent") or 1) > len(loops) or (kind or "scf")[:3] != "scf":
            return [(Scope(),)] if kind is None else []
        parents.append(loops[-nth])
    return [tuple(parents)]


def get_producer_of_operand(reader: Reader, op: ir.Operation) -> list[Handle]:
    number, producers = number_of(op, "operand_number"), []
    for ops in reader.handles[op.operands[0]]:
        if not isinstance(ops, Ops):
            return []
        if ops.originals is None or any(entry.ops is ops for entry in reader.entries):
            producers.append(Ops(None, len(reader.entries)))
            continue
        found = [_producer(consumer, number) for consumer in ops.originals]
        names = [names_of(producer)[0] for producer in found]
        known = (it for it in reader.matched if it.originals == found)
        producers.append(next(known, None) or Ops({"name": names}, 0, found))
    reader.matched += [ops for ops in producers if ops not in reader.matched]
    return [tuple(producers)]


def _producer(consumer: ir.Operation, number: int) -> ir.Operation:
    operands = list(consumer.operands)
    producer = defining_op(operands[number]) if 0 <= number < len(operands) else None
    if producer is None or not names_of(producer):
        raise Refusal(f"no linalg op makes operand {number}", "choose another operand")
    return producer


def get_operand(reader: Reader, op: ir.Operation) -> list[Handle]:
    if "is_inverted" in op.attributes or "is_all" in op.attributes:
        return []
    numbers = reader.numbers(op, "raw_position_list")
    return [tuple(Operand(ops, number) for ops in reader.targets(op) for number in numbers)]


def constant(reader: Reader, op: ir.Operation) -> list[Handle]:
    value = op.attributes["value"]
    return [(value.value,)] if isinstance(value, ir.IntegerAttr) else []

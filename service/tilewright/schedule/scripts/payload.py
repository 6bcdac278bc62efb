"""A module on its way to the interpreter and back. Its entry points keep their signatures."""

import re
from collections import defaultdict

from iree.compiler import ir

from tilewright.errors import InputError
from tilewright.frontends.text.extras import drop_tensor_deallocations
from tilewright.frontends.text.support import check_supported
from tilewright.ir import build
from tilewright.ir.analysis.alias import own_accesses
from tilewright.ir.bufferization.boundary import TO_BUFFER, TO_TENSOR
from tilewright.ir.constants import resource_name
from tilewright.ir.context import clone_module
from tilewright.ir.edit import attributes_of, before, body, create, erase, operations, users, walk
from tilewright.ir.entry import calls_of, function_type, functions_by_name, uncalled_functions
from tilewright.ir.storage import cast
from tilewright.ir.tags import error_at, written_name
from tilewright.ir.traits import VIEWS
from tilewright.ir.types import is_memref

QUOTED_OP = re.compile(r'(?<=")\w+\.[\w.]+(?=")')
DATA_ATTRIBUTES = ("value", "initial_value")
# Without a memref, their ops do nothing but give their results.
PURE_DIALECTS = ("affine.", "arith.", "linalg.", "math.", "scf.", "tensor.")


class Payload:
    TAG = "payload"

    def __init__(self, module: ir.Module, entry: str | None) -> None:
        self._module = module
        functions = functions_by_name(module)
        entries = {*uncalled_functions(module), (entry or "").removeprefix("@")} & functions.keys()
        self._signatures = {name: function_type(functions[name]) for name in sorted(entries)}
        self._weights = {name: data for _, _, data, name in _weights_in(module)}
        # By each kind that ops were written as: what they are now, and the reverse.
        self._kinds: dict[str, set[str]] = defaultdict(set)
        self._spellings: dict[str, set[str]] = defaultdict(set)
        for op in walk(module.operation):
            self._kinds[written_name(op)].add(op.name)
            self._spellings[op.name].add(written_name(op))
        copy = clone_module(module)
        copy.operation.attributes["transform.target_tag"] = ir.StringAttr.get(self.TAG)
        self.text = str(copy.operation.get_asm(enable_debug_info=True, use_local_scope=True))

    def in_todays_names(self, script: str) -> str:
        """A script of the program's own age names its ops as they were written."""

        def today(found: re.Match[str]) -> str:
            kinds = sorted(self._kinds.get(found[0], ()))
            is_renamed = len(kinds) == 1 and self._spellings[kinds[0]] == {found[0]}
            return kinds[0] if is_renamed else found[0]

        return QUOTED_OP.sub(today, script)

    def hint_for(self, op: ir.Operation) -> str:
        """For an op of a script that has found nothing."""
        names = QUOTED_OP.findall(str(op))
        now = [(it, kind) for it in names for kind in sorted(self._kinds.get(it, ())) if kind != it]
        return "".join(f"; the program's `{old}` is a `{kind}` by now" for old, kind in now)

    def become(self, text: str) -> InputError | None:
        """Returns why the module cannot be compiled as it now is, if so."""
        changed = ir.Module.parse(text, self._module.context)
        for op, key, _, name in _weights_in(changed):
            # The context has seen the name before, and so has added a number to it.
            op.attributes[key] = self._weights[name.rpartition("_")[0]]
        for op in operations(self._module.body):
            erase(op)
        for op in operations(changed.body):
            op.clone(ip=ir.InsertionPoint(self._module.body))
        drop_tensor_deallocations(self._module)
        try:
            for name, signature in self._signatures.items():
                _restore_signature(self._module, name, signature)
            check_supported(self._module)
        except InputError as fault:
            return fault
        return None

    def drop_unused(self) -> None:
        """MLIR's fusions leave copies of whole loop nests behind, for a later pass to erase."""
        for op in reversed(walk(self._module.operation)):
            if len(op.results) and not any(map(users, op.results)) and all(map(_is_pure, walk(op))):
                erase(op)


def _is_pure(op: ir.Operation) -> bool:
    return op.name.startswith(PURE_DIALECTS) and not any(map(is_memref, op.operands))


def _weights_in(module: ir.Module) -> list[tuple[ir.Operation, str, ir.Attribute, str]]:
    return [
        (op, key, data, name)
        for op in walk(module.operation)
        if op.name in ("arith.constant", "memref.global")
        for key, data in attributes_of(op).items()
        if key in DATA_ATTRIBUTES and (name := resource_name(data))
    ]


def _restore_signature(module: ir.Module, name: str, signature: ir.FunctionType) -> None:
    """Bufferizing across function boundaries has turned its tensors into memrefs."""
    if (function := functions_by_name(module).get(name)) is None:
        raise InputError.at("ir", f"the function `{name}` is gone\nkeep it, and make it public")
    if (now := function_type(function)) == signature:
        return
    if calls_of(function) or not _is_bufferized(signature, _returning(function, signature)):
        hint = "keep its arguments and results, or bufferize without the function boundaries"
        raise error_at(function, f"the entry `{name}` now has the type {now}\n{hint}")
    function.attributes["function_type"] = ir.TypeAttr.get(signature)
    unit = ir.UnitAttr.get()
    with before(operations(body(function))[0]):
        for argument, wanted in zip(body(function).arguments, signature.inputs, strict=True):
            if (buffer_type := argument.type) != wanted:
                keys = {} if _may_be_written(argument) else {"read_only": unit}
                argument.set_type(wanted)
                conversion = create(TO_BUFFER, [argument], [buffer_type], 0, **keys)
                argument.replace_all_uses_except(conversion.result, conversion)
    for last in [op for op in walk(function) if op.name == "func.return"]:
        with before(last):
            for number, wanted in enumerate(signature.results):
                if (value := last.operands[number]).type != wanted:
                    tensor = create(TO_TENSOR, [value], [wanted], restrict=unit, writable=unit)
                    last.operands[number] = tensor.result


def _returning(function: ir.Operation, signature: ir.FunctionType) -> ir.FunctionType:
    """Where its results have become its first arguments, it allocates and returns them again."""
    now, count = function_type(function), len(signature.results)
    buffers = now.inputs[:count]
    are_static = all(isinstance(it, ir.MemRefType) and it.has_static_shape for it in buffers)
    if now.results or len(now.inputs) != count + len(signature.inputs) or not are_static:
        return now
    block, results = body(function), []
    with before(operations(block)[0]):
        for buffer in map(ir.MemRefType, buffers):
            results.append(cast(build.alloc(buffer.shape, buffer.element_type), buffer))
            block.arguments[0].replace_all_uses_with(results[-1])
            block.erase_argument(0)
    for last in [op for op in walk(function) if op.name == "func.return"]:
        with before(last):
            create("func.return", results)
        erase(last)
    return ir.FunctionType.get(now.inputs[count:], buffers, context=now.context)


def _is_bufferized(old: ir.FunctionType, new: ir.FunctionType) -> bool:
    if (len(old.inputs), len(old.results)) != (len(new.inputs), len(new.results)):
        return False
    pairs = zip([*old.inputs, *old.results], [*new.inputs, *new.results], strict=True)
    return all(
        was == now or (isinstance(was, ir.RankedTensorType) and isinstance(now, ir.MemRefType))
        for was, now in pairs
    )


def _may_be_written(buffer: ir.Value) -> bool:
    def may_write(user: ir.Operation) -> bool:
        if user.name in VIEWS:
            return _may_be_written(user.results[0])
        if user.name.startswith(("scf.", "cf.", "func.")) or any(map(is_memref, user.results)):
            return True
        return any(access.writes and access.buffer == buffer for access in own_accesses(user))

    return any(map(may_write, users(buffer)))

"""The ops of a script that clean up or lower. Steps, or the back end, do that by themselves."""

import re

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir.edit import children
from tilewright.schedule.conversion.to_steps.handles import Handle, Scope
from tilewright.schedule.conversion.to_steps.reader import Reader, is_set
from tilewright.schedule.scripts.support import pass_name

NEED_NO_STEP = re.compile(
    r"transform\.(apply_(cse|dce|licm)|print|verify|iree\.emit_remark"
    r"|structured\.(hoist_\w+|lower_(un)?pack|eliminate_empty_tensors"
    r"|rewrite_in_destination_passing_style)"
    r"|loop\.(hoist_loop_invariant_subsets|forall_to_parallel|promote_if_one_iteration)"
    r"|bufferization\.\w+|memref\.erase_dead_alloc_and_stores)"
)
STEPS_OF_PASSES = {
    "convert-linalg-to-loops": ("lower", {}),
    "convert-linalg-to-affine-loops": ("lower", {"to": "affine"}),
    "convert-linalg-to-parallel-loops": ("lower", {"to": "parallel"}),
    "linalg-generalize-named-ops": ("generalize", {}),
    "linalg-fuse-elementwise-ops": ("fuse_elementwise", {}),
    "one-shot-bufferize": ("bufferize", {}),
}
# The other passes of these dialects reshape loops.
LOOP_PASSES = ("affine-loop", "affine-super", "linalg-block", "scf-for-loop-", "scf-parallel")
CONTRACTIONS = {"dot": "dot", "llvmintr": "matmul", "outerproduct": "outerproduct"}
SPLITS = {"none": "none", "vector-transfer": "vector_transfers"}


def without_step(reader: Reader, op: ir.Operation) -> list[Handle]:
    reader.idle.append(op.name)
    target = reader.handles[op.operands[0]] if len(op.operands) else ()
    return [target] if all(isinstance(item, Scope) for item in target) else []


def bufferize(reader: Reader, op: ir.Operation) -> list[Handle]:
    """Any loop step has put its function on buffers."""
    if any(entry.kind in ("tile", "fuse", "vectorize", "bufferize") for entry in reader.entries):
        return without_step(reader, op)
    reader.everywhere(op, "bufferize", None)
    return [(Scope(),)]


def apply_registered_pass(reader: Reader, op: ir.Operation) -> list[Handle]:
    name = pass_name(op)
    if name.startswith(LOOP_PASSES):
        raise Refusal(f"no step does what the pass `{name}` does", "leave it out")
    if name not in STEPS_OF_PASSES:
        reader.is_renumbered |= "unit-extent" in name
        reader.idle.append(name)
    for scope in (
        reader.items(op.operands[0], Scope, "functions") if name in STEPS_OF_PASSES else ()
    ):
        kind, keys = STEPS_OF_PASSES[name]
        reader.everywhere(op, kind, scope.function, **keys)
    return [reader.handles[op.operands[0]]]


def apply_patterns(reader: Reader, op: ir.Operation) -> list[Handle]:
    for pattern in children(op):
        name = pattern.name.removeprefix("transform.apply_patterns.")
        if (
            name == "vector.lower_contraction"
            and (way := _way(pattern, "outerproduct")) in CONTRACTIONS
        ):
            reader.lowering["contraction"] = CONTRACTIONS[way]
        elif name == "vector.split_transfer_full_partial":
            reader.lowering["transfer_split"] = SPLITS.get(_way(pattern, ""), "linalg_copy")
        elif name == "vector.transfer_to_scf":
            reader.lowering["unroll_transfers"] = is_set(pattern, "full_unroll")
        else:
            reader.is_renumbered |= "fold_unit_extent_dims" in name
            reader.idle.append(name)
    return []


def _way(pattern: ir.Operation, default: str) -> str:
    """The attribute is a number, which only the op's own form spells out."""
    found = re.search(r'strategy = +"?([\w-]+)', str(pattern))
    return found[1] if found else default
